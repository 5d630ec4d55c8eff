// Saves a file that an action has just made, so that no link to it stays on the page.

export function mount() {
  return {
    /** @param {{ url: string }} file */
    show({ url }) {
      Object.assign(document.createElement("a"), { href: `${url}?download=1`, download: "" }).click();
    },
  };
}

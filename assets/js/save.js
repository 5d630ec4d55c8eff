// Saves a file that an action has just made, so that no link to it stays on the page.

import { download } from "./save_menu.js";

export function mount() {
  return {
    /** @param {{ url: string }} file */
    show({ url }) {
      download(url);
    },
  };
}

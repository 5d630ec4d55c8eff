// The page's choice, which lives in the query of its address and nowhere else.

/** @typedef {Record<string, string | null>} Changes A parameter that is null or empty is removed. */

const MOVED = "nadir-moved";
const REMEMBERED = "nadir-address";
/** In a tab's storage while it shows the ways in to a first visit. */
export const WELCOMING = "nadir-welcoming";

/**
 * An address with some parameters changed.
 * @param {string} address
 * @param {Changes} changes
 */
export function addressWith(address, changes) {
  const query = new URLSearchParams(address);
  for (const [name, value] of Object.entries(changes)) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  return `?${query}`;
}

/**
 * Whether two addresses agree in some parameters. Numbers agree however they are written.
 * @param {string} first
 * @param {string} second
 * @param {string[]} names
 */
export function agree(first, second, names) {
  const [one, other] = [new URLSearchParams(first), new URLSearchParams(second)];
  return names.every((name) =>
    one.get(name) === other.get(name) ||
    (name.startsWith("threshold.") && Number(one.get(name) ?? NaN) === Number(other.get(name) ?? NaN)));
}

/** @param {string} name */
export function parameter(name) {
  return new URLSearchParams(location.search).get(name);
}

/**
 * Note a change that is on screen already. It costs no request, and adds no step to Back.
 * @param {Changes} changes
 */
export function remember(changes) {
  history.replaceState(null, "", addressWith(location.search, changes));
  localStorage.setItem(REMEMBERED, location.search);
}

/** The address that this browser showed last, for a visit that names none. */
export function lastAddress() {
  return localStorage.getItem(REMEMBERED) ?? "";
}

/**
 * Change the choice, and refresh the open screen. With no changes it only refreshes.
 * @param {Changes} changes
 */
export function navigate(changes) {
  const address = addressWith(location.search, changes);
  if (address !== addressWith(location.search, {})) history.pushState(null, "", address);
  localStorage.setItem(REMEMBERED, location.search);
  dispatchEvent(new Event(MOVED));
}

/**
 * Listen for `navigate`, Back and Forward.
 * @param {() => void} listener
 */
export function onMove(listener) {
  addEventListener(MOVED, listener);
  addEventListener("popstate", listener);
}

/**
 * Fade an element while the address has moved on from what it shows.
 * @param {HTMLElement} element
 * @param {string[]} names The parameters that its content depends on.
 * @returns {(address?: string) => void} To be called with the address of each new content.
 */
export function fading(element, names) {
  /** @type {string | undefined} */
  let shown;
  const check = () => element.classList.toggle("stale", shown !== undefined && !agree(shown, location.search, names));
  onMove(check);
  return (address) => {
    shown = address;
    check();
  };
}

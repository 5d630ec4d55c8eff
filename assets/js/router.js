// Keeps the tabs, the pickers and the open screen in step with the address.

import { WELCOMING, lastAddress, navigate, onMove, parameter, remember } from "./address.js";
import { hearingAll } from "./answers.js";

const FIRST_SCREEN = "detect";
const TAB = "#screens > .tab-wrapper :is([role=tab], .overflow-dropdown button)";
/** In the order of the outputs of `mirrored`. */
const MIRRORED = ["screen", "dataset", "a", "b"];
const WITH_ONE_RUN = ["library", "detect", "annotate"];

/** @typedef {Record<string, [string, string]>} Renames A parameter's former value and its present one. */

let arrived = false;
/** What the tabs and the pickers were last set to. @type {Map<string, string>} */
const shown = new Map();

function screen() {
  return parameter("screen") ?? FIRST_SCREEN;
}

/** Tell the styles which screen is open, and which run it uses if it uses only one. */
function markBody() {
  const { dataset } = document.body;
  dataset.screen = screen();
  if (screen() !== FIRST_SCREEN) dataset.opened = "true";
  if (WITH_ONE_RUN.includes(screen())) dataset.only = parameter("b") === "(none)" ? "a" : "b";
  else delete dataset.only;
}

/**
 * @param {HTMLElement} root
 * @param {(name: string, data?: object) => void} trigger
 */
export function mount(root, trigger) {
  window.fetch = hearingAll(window.fetch.bind(window), () => trigger("wake"));
  const linked = [...MIRRORED, "image"].some((name) => parameter(name));
  if (!linked && !lastAddress()) sessionStorage.setItem(WELCOMING, "true");
  if (!linked) remember(Object.fromEntries(new URLSearchParams(lastAddress())));
  let left = location.search;
  markBody();
  onMove(() => {
    markBody();
    if (!arrived) return;
    trigger("mirror");
    trigger(`show_${screen()}`, { left });
    trigger("offer");
    left = location.search;
    document.title = `${screen()[0].toUpperCase()}${screen().slice(1)} · ${parameter("dataset")} · Nadir`;
  });
  addEventListener("click", openClicked, { capture: true });
  document.addEventListener("load", keepOutOfHistory, { capture: true });
  trigger("arrive", { nadir: true, linked });
  return {
    /** @param {{ changes: import("./address.js").Changes, arrives: boolean, renames?: Renames }} move */
    show({ changes, arrives, renames }) {
      if (renames) {
        follow(renames);
        return;
      }
      arrived = true;
      // A picker may hold the text that led to its entry.
      for (const name of Object.keys(changes)) shown.delete(name);
      if (arrives) remember({ screen: screen(), ...changes });
      navigate(arrives ? {} : changes);
    },
  };
}

/**
 * Put present names in the address, unless the user has chosen something else meanwhile.
 * @param {Renames} renames
 */
function follow(renames) {
  for (const [name, [former, present]] of Object.entries(renames)) {
    if (parameter(name) === former) remember({ [name]: present });
  }
  navigate({});
}

/** Gradio's updates for the tabs and the pickers. One that is unchanged may hold a newer pick, and is left. */
export function mirrored() {
  return MIRRORED.map((name) => {
    const value = name === "screen" ? screen() : (parameter(name) ?? "");
    const update = shown.get(name) === value ? {} : { [name === "screen" ? "selected" : "value"]: value };
    shown.set(name, value);
    return { __type__: "update", ...update };
  });
}

/**
 * Open the screen whose tab was clicked. Gradio's `select` also follows `mirrored`, late enough to undo a second Back.
 * @param {MouseEvent} event
 */
function openClicked({ target }) {
  const name = target instanceof Element && target.closest(TAB)?.textContent?.trim().toLowerCase();
  if (!name || name === screen()) return;
  shown.set("screen", name);
  navigate({ screen: name });
}

/**
 * Let a frame add no step to Back. FiftyOne goes on loading behind other screens, where its steps would do nothing.
 * @param {Event} event
 */
function keepOutOfHistory({ target }) {
  const inner = target instanceof HTMLIFrameElement && target.contentDocument?.defaultView?.history;
  if (inner) inner.pushState = inner.replaceState;
}

// Bringing files: anything may be dropped anywhere, and a first visit is shown the three ways in.

import { WELCOMING, navigate, onMove, parameter } from "./address.js";
import { button, fill, h, request, sender } from "./dom.js";
import { bringRuns, chosenFiles, droppedFiles, uploadFiles } from "./run_drop.js";

/** @typedef {import("./run_drop.js").Dropped} Dropped */

const SAMPLE = "Sample (synthetic)";

/**
 * @param {HTMLElement} root
 * @param {(name: string, data?: object) => void} trigger
 */
export function mount(root, trigger) {
  const send = sender(trigger);
  const copying = h(".progress", { hidden: true, role: "status" });
  const input = h("input", { type: "file", multiple: true, hidden: true });
  input.onchange = () => {
    take(chosenFiles(input.files));
    input.value = "";
  };

  /** @param {string} text */
  function report(text) {
    copying.textContent = text;
    copying.hidden = !text;
  }

  /** @param {Dropped[] | Promise<Dropped[]>} given */
  async function take(given) {
    try {
      report("Looking at the files…");
      const files = await given;
      if (!files.length) throw new Error("There are no files in that.");
      const kind = await request("dropped", {}, files.map(({ path }) => path));
      if (kind === "runs") await bringRuns(files);
      else send("dropped", { drop: await uploadFiles(files, report) });
    } catch (error) {
      send("failed", { message: error.message });
    }
    report("");
  }

  const welcome = waysIn(() => input.click());
  fill(root, button("Bring files…", welcome.toggle, { className: "primary" }), input, welcome.element, dropTarget(take), copying);
  return { show() {} };
}

/**
 * Take the whole window's drops, which would otherwise open the file in place of the page.
 * @param {(files: Promise<Dropped[]>) => void} take
 */
function dropTarget(take) {
  const cover = h(".drop-cover", { hidden: true }, h("b", {}, "Drop it anywhere"), "Photos, a video, a dataset, a model or runs");
  /** @param {DragEvent} event */
  const hasFiles = (event) => Boolean(event.dataTransfer?.types.includes("Files"));
  addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    cover.hidden = false;
  });
  // Between two elements there is a `relatedTarget`, and on leaving the window there is none.
  addEventListener("dragleave", (event) => (cover.hidden ||= !event.relatedTarget));
  addEventListener("drop", () => (cover.hidden = true), { capture: true });
  addEventListener("drop", (event) => {
    if (!event.dataTransfer || !hasFiles(event)) return;
    event.preventDefault();
    take(droppedFiles(event.dataTransfer));
  });
  return cover;
}

/**
 * The three ways in. They are open from a browser's first visit until it leaves the sample's Detect.
 * @param {() => void} chooseFiles
 */
function waysIn(chooseFiles) {
  /** @param {boolean} isOpen */
  function setOpen(isOpen) {
    element.hidden = !isOpen;
    element.classList.remove("first");
    sessionStorage.removeItem(WELCOMING);
  }

  /** @type {(title: string, text: string, act: () => void) => HTMLElement} */
  const way = (title, text, act) => button([h("b", {}, title), h("span.hint", {}, text)], () => {
    setOpen(false);
    act();
  });
  const element = h(".ways-in.first", { hidden: true, role: "region", "aria-label": "Bring your own files" },
    h(".toolbar", {}, h("b", {}, "Bring your own files, or drop them anywhere"), button("Close", () => setOpen(false), { className: "link" })),
    h(".ways", {},
      way("Photos or a video", "Find and count what is in them.", chooseFiles),
      way("Open a dataset", "Label it, train on it, or score models on it.", () => navigate({ screen: "library" })),
      way("Bring runs", "See which of your models is really better.", () => navigate({ screen: "evaluate", "option.grouping": "1" }))));
  const isAtTheStart = () => (parameter("screen") ?? "detect") === "detect" && (parameter("dataset") ?? SAMPLE) === SAMPLE;
  const follow = () => {
    if (!isAtTheStart()) setOpen(false);
    else if (sessionStorage.getItem(WELCOMING)) element.hidden = false;
  };
  onMove(follow);
  follow();
  return { element, toggle: () => setOpen(element.hidden) };
}

// Bringing runs: a dropped or chosen folder, many files, or zips.

import { navigate, parameter } from "./address.js";
import { button, h } from "./dom.js";
import { post, postFiles } from "./post.js";

/** @typedef {{ path: string, file: File }} Dropped */

const RUN_FILES = /\.(zip|json|geojson|csv|tsv|txt|onnx)$/i;
const BATCH = 250;
const HINT = "Drop a folder of runs here, or prediction files, or a zip.";
const MESSAGE = "nadir-drop-message";

/** What the last drop had to say, for a drop zone that is made after it. */
let lastMessage = "";

/**
 * The files of a drop, with those in its folders. Call it before the drop's event ends.
 * @param {DataTransfer} transfer
 * @returns {Promise<Dropped[]>}
 */
export async function droppedFiles(transfer) {
  const entries = [...transfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (!entries.length) return chosenFiles(transfer.files);
  return (await Promise.all(entries.map(filesUnder))).flat();
}

/** @param {FileList} files */
export function chosenFiles(files) {
  return [...files].map((file) => ({ path: file.webkitRelativePath || file.name, file }));
}

/**
 * @param {any} entry
 * @returns {Promise<Dropped[]>}
 */
async function filesUnder(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    return [{ path: entry.fullPath.slice(1), file }];
  }
  const reader = entry.createReader();
  const found = [];
  // A reader gives at most a hundred entries at a time.
  for (;;) {
    const entries = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!entries.length) return found.flat();
    found.push(...(await Promise.all(entries.map(filesUnder))));
  }
}

/**
 * Store the runs in some files, add them to the table, and ask how they are grouped.
 * @param {Dropped[]} files
 */
export async function bringRuns(files) {
  const wanted = files.filter(({ path }) => RUN_FILES.test(path));
  if (!wanted.length) throw new Error("None of these files holds predictions; save some, or export the models to ONNX.");
  try {
    const drop = await uploadFiles(wanted, say);
    say("Finding the runs…");
    const { runs, notes } = await post(`drops/${drop}/runs`);
    say(notes.join(" "));
    const listed = [parameter("option.runs"), ...runs].filter(Boolean).join(",");
    navigate({ screen: "evaluate", "option.runs": listed, "option.grouping": "1" });
  } catch (error) {
    say("");
    throw error;
  }
}

/**
 * Copy files to the studio, with their paths, and return the id of the drop.
 * @param {Dropped[]} files
 * @param {(message: string) => void} report
 * @returns {Promise<string>}
 */
export async function uploadFiles(files, report) {
  const { drop } = await post("drops");
  for (let start = 0; start < files.length; start += BATCH) {
    report(`Copying file ${(start + 1).toLocaleString("en")} of ${files.length.toLocaleString("en")}…`);
    const body = new FormData();
    for (const { path, file } of files.slice(start, start + BATCH)) body.append("files", file, path);
    await postFiles(`drops/${drop}/upload`, body);
  }
  return drop;
}

/** @param {string} message */
function say(message) {
  lastMessage = message;
  dispatchEvent(new Event(MESSAGE));
}

/** A place to drop runs, with buttons to choose them. */
export function dropZone() {
  const status = h("span.hint", { role: "status" }, lastMessage);
  addEventListener(MESSAGE, () => (status.textContent = lastMessage));
  /** @param {Dropped[] | Promise<Dropped[]>} files */
  const bring = (files) => Promise.resolve(files).then(bringRuns).catch((error) => say(error.message));
  /** @type {(title: string, properties: object) => HTMLElement[]} */
  const chooser = (title, properties) => {
    const input = h("input", { type: "file", hidden: true, ...properties });
    input.onchange = () => bring(chosenFiles(input.files)).then(() => (input.value = ""));
    return [input, button(title, () => input.click())];
  };
  const zone = h(".run-drop", {}, HINT, chooser("Choose a folder", { webkitdirectory: true }), chooser("Choose files", { multiple: true }), status);
  zone.ondragover = (/** @type {DragEvent} */ event) => event.preventDefault();
  zone.ondrop = (/** @type {DragEvent} */ event) => {
    event.preventDefault();
    event.stopPropagation();
    if (event.dataTransfer) bring(droppedFiles(event.dataTransfer));
  };
  return zone;
}

// The control that chooses the attributes by which scores are sliced.

import { button, h } from "./dom.js";
import { postFiles } from "./post.js";

const READY = { exif: "The camera's EXIF", light: "Dark or bright" };
const HINT = "A CSV file has a column of image names, and a column for each attribute.";

/**
 * @param {string[]} sources
 * @param {string[]} gaps Sentences about images that have no value.
 * @param {(sources: string[]) => void} choose
 */
export function slicer(sources, gaps, choose) {
  const add = (/** @type {string} */ source) => source && choose([...new Set([...sources, source])]);
  const status = h("p.hint", { role: "status" }, [HINT, ...gaps].join(" "));
  const file = h("input", { type: "file", accept: ".csv,.tsv,.txt", hidden: true });
  file.onchange = async () => {
    const body = new FormData();
    body.append("file", file.files[0]);
    file.value = "";
    await postFiles("attributes", body).then(({ source }) => add(source), (error) => (status.textContent = error.message));
  };
  const pattern = h("input", { type: "text", size: 34, placeholder: "A pattern on names: _(?P<altitude>\\d+)m", "aria-label": "A pattern on names" });
  pattern.onkeydown = (/** @type {KeyboardEvent} */ event) => event.key === "Enter" && add(pattern.value.trim());
  const ready = Object.entries(READY).filter(([source]) => !sources.includes(source));
  const chosen = sources.map((source) =>
    button(`${READY[source] ?? source} ×`, () => choose(sources.filter((other) => other !== source)), { className: "entry", title: "Stop slicing by this" }));
  return h(".slicer", {},
    h(".group", {}, h("b", {}, "Slice by"), chosen, file, button("A CSV file", () => file.click()),
      ready.map(([source, title]) => button(title, () => add(source))), pattern, button("Use the pattern", () => add(pattern.value.trim()))),
    status);
}

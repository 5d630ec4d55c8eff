// The Save menu of charts, views and figures.

import { button, h } from "./dom.js";
import { post } from "./post.js";

const FORMATS = ["pdf", "svg", "png"];

/**
 * Make the browser save a file that the studio offers.
 * @param {string} url
 */
export function download(url) {
  h("a", { href: `${url}?download=1`, download: "" }).click();
}

/**
 * A button that opens a list of formats.
 * @param {(format: string) => unknown} save Its failure is shown in the list.
 * @param {string} title
 */
export function saveMenu(save, title = "Save") {
  const status = h("span.hint", { role: "status" });
  /** @param {string} format */
  const choose = async (format) => {
    status.textContent = "Drawing…";
    try {
      await save(format);
      status.textContent = "";
      menu.open = false;
    } catch (error) {
      status.textContent = error.message;
    }
  };
  const formats = FORMATS.map((format) => button(format.toUpperCase(), () => choose(format)));
  const menu = h("details.save-menu", {}, h("summary", {}, title), h(".formats", {}, formats, status));
  menu.onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key === "Escape") menu.open = false;
  };
  return menu;
}

/**
 * The Save menu of a chart.
 * @param {() => { title: string, data: object[], layout: object }} shown
 */
export function saveChart(shown) {
  return saveMenu(async (format) => download((await post("save/chart", { format }, shown())).url));
}

addEventListener("click", (event) => {
  for (const menu of document.querySelectorAll(".save-menu[open]")) {
    if (event.isTrusted && !event.composedPath().includes(menu)) menu.removeAttribute("open");
  }
});

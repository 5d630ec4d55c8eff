// The Library's table of datasets. Each row's numbers are fetched in turn, as a large dataset takes a while to open.

import { parameter } from "./address.js";
import { button, fill, h, notice, request, sender } from "./dom.js";
import { afterPress } from "./press.js";
import { thumbnail } from "./thumbnail.js";

/**
 * @typedef {{ name: string, where: string, chosen: boolean, renamable: boolean, removable: boolean }} Row
 * @typedef {{ pictures: string[], numbers: (number | null)[], problem?: string }} Summary
 */

const NUMBERS = ["Images", "Labelled", "Boxes", "Classes"];

/**
 * @param {HTMLElement} root
 * @param {(name: string, data?: object) => void} trigger
 */
export function mount(root, trigger) {
  const send = sender(trigger);
  /** What each dataset showed last, so that nothing flickers. @type {Map<string, Summary>} */
  const summaries = new Map();
  /** @type {Row[]} */
  let shown = [];

  /**
   * @param {Row} row
   * @param {HTMLElement} cell
   */
  function askForName({ name }, cell) {
    const field = h("input", { type: "text", value: name, required: true, "aria-label": "New name of the dataset" });
    /** @param {Event} event */
    const onsubmit = (event) => {
      event.preventDefault();
      send("rename", { name, to: field.value });
    };
    fill(cell, h("form.group", { onsubmit }, field, h("button.primary", { type: "submit" }, "Save"), button("Cancel", () => draw(shown))));
    field.select();
  }

  /** @param {Row} row */
  function line(row) {
    const { name } = row;
    const choose = () => send("choose", { name });
    const where = h(".hint", { title: row.where }, row.where);
    const title = h("td.text.name", {}, button(name, choose, { className: "link", "aria-label": `Choose ${name}` }), where);
    const pictures = h(".pictures", { onclick: choose });
    const numbers = NUMBERS.map(() => h("td"));
    const actions = h("td.actions", {},
      row.renamable && button("Rename", () => askForName(row, title), { "aria-label": `Rename ${name}` }),
      row.removable && button("Remove", () => send("remove", { name }), { "aria-label": `Remove ${name}` }));
    /** @param {Summary | undefined} summary */
    const summarise = (summary) => {
      if (!summary) return;
      fill(pictures, summary.pictures.map((image) => thumbnail(name, image)));
      numbers.forEach((cell, i) => (cell.textContent = summary.numbers[i]?.toLocaleString("en") ?? "–"));
      where.textContent = where.title = summary.problem ?? row.where;
      where.classList.toggle("problem", Boolean(summary.problem));
    };
    summarise(summaries.get(name));
    return { name, summarise, element: h(row.chosen ? "tr.marked" : "tr", {}, h("td.preview", {}, pictures), title, numbers, actions) };
  }

  /** @param {Row[]} rows */
  async function draw(rows) {
    shown = rows;
    const lines = rows.map(line);
    const titles = [h("th"), h("th.text", {}, "Name"), NUMBERS.map((title) => h("th", {}, title)), h("th")];
    fill(root, h("table.listing", {}, h("tr", {}, titles), lines.map(({ element }) => element)));
    for (const { name, summarise, element } of lines) {
      if (!element.isConnected || parameter("screen") !== "library") return;
      const summary = await request("library/dataset", { name }).catch((error) => ({ pictures: [], numbers: [], problem: error.message }));
      if (JSON.stringify(summary) !== JSON.stringify(summaries.get(name))) afterPress(() => summarise(summary));
      summaries.set(name, summary);
    }
  }

  return {
    /** @param {{ rows: Row[], message?: string, action?: string }} value */
    show({ rows, message, action }) {
      if (message) fill(root, notice({ message, action }));
      else draw(rows);
    },
  };
}

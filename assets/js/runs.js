// A table of the Library's models or runs. Every button sends the id of its own row, so none can act on another run.

import { button, fill, h, notice, sender } from "./dom.js";

/**
 * @typedef {object} Row
 * @property {string} id
 * @property {string} name
 * @property {string[]} cells What the table says of it.
 * @property {boolean} is_model
 * @property {string} hint What saving will do, where that is not plain.
 * @property {string} removal What removing would delete. Empty if the run cannot be removed.
 * @property {number | null} scale
 * @property {boolean} whole_image
 * @property {boolean} thorough
 * @property {string} classes
 * @property {string} group
 */

const NONE = "None yet. A run is another tool's predictions, or a model with settings of its own.";

/**
 * @param {HTMLElement} root
 * @param {(name: string, data?: object) => void} trigger
 */
export function mount(root, trigger) {
  const send = sender(trigger);
  /** @type {Row[]} */
  let rows = [];
  /** @type {string[]} */
  let columns = [];
  /** @type {{ id: string, panel: HTMLElement } | null} */
  let opened = null;

  /**
   * @param {Row} row
   * @param {HTMLElement} panel
   */
  function open(row, panel) {
    opened = { id: row.id, panel };
    draw();
    panel.querySelector("input")?.focus();
  }

  function close() {
    opened = null;
    draw();
  }

  /** @param {Row} row */
  function editor(row) {
    const name = h("input", { type: "text", value: row.name, required: true });
    const scale = h("input", { type: "number", step: "any", value: row.scale ?? "", placeholder: "auto" });
    const whole = h("input", { type: "checkbox", checked: row.whole_image });
    const thorough = h("input", { type: "checkbox", checked: row.thorough });
    const classes = h("input", { type: "text", value: row.classes, placeholder: "a,b,c  or  1=a,2=b" });
    const group = h("input", { type: "text", value: row.group });
    whole.onchange = () => (scale.disabled = whole.checked);
    scale.disabled = whole.checked;

    /** @param {Event} event */
    function onsubmit(event) {
      event.preventDefault();
      send("save", {
        id: row.id,
        name: name.value,
        scale: whole.checked || scale.value === "" ? null : Number(scale.value),
        whole_image: whole.checked,
        thorough: thorough.checked,
        classes: classes.value,
        group: group.value,
      });
    }

    const settings = row.is_model
      ? [h("label", {}, "Scale", scale), h("label", {}, "Whole image", whole), h("label", {}, "Thorough", thorough)]
      : [h("label", {}, "Class numbers", classes)];
    return h(
      "form.run-panel",
      { onsubmit },
      h("label", {}, "Name", name),
      settings,
      h("label", {}, "Seed of", group),
      h("button.primary", { type: "submit" }, "Save"),
      button("Cancel", close),
      row.hint && h("p.hint", {}, row.hint),
    );
  }

  /** @param {Row} row */
  function question(row) {
    return h(
      ".run-panel",
      { role: "alert" },
      h("p", {}, `Remove “${row.name}”? ${row.removal}`),
      button("Yes, remove it", () => send("remove", { id: row.id }), { className: "danger" }),
      button("Keep it", close),
    );
  }

  /** @param {Row} row */
  function lines(row) {
    const actions = [
      button("Edit", () => open(row, editor(row)), { "aria-label": `Edit ${row.name}` }),
      row.removal && button("Remove", () => open(row, question(row)), { "aria-label": `Remove ${row.name}` }),
    ];
    const cells = [h("td.text", {}, h("b", {}, row.name)), row.cells.map((text) => h("td.text", {}, text))];
    return [
      h("tr", {}, cells, h("td.actions", {}, actions)),
      opened?.id === row.id && h("tr.marked", {}, h("td.text", { colSpan: columns.length + 2 }, opened.panel)),
    ];
  }

  function draw() {
    const titles = ["Name", ...columns, ""].map((title) => h("th.text", {}, title));
    fill(root, rows.length ? h("table.listing", {}, h("tr", {}, titles), rows.map(lines)) : h("p.hint", {}, NONE));
  }

  return {
    /** @param {{ rows: Row[], columns: string[], message?: string, action?: string }} value */
    show(value) {
      if (value.message) {
        fill(root, notice({ message: value.message, action: value.action }, close));
        return;
      }
      // A form that was refused stays open with what was typed; one that took effect closes.
      if (JSON.stringify(value.rows) !== JSON.stringify(rows)) opened = null;
      ({ rows, columns } = value);
      draw();
    },
  };
}

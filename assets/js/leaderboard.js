// Evaluate's table of many runs. A click on one row and then on another makes them A and B.

import { fading, navigate, onMove, parameter } from "./address.js";
import { drawCharts } from "./charts.js";
import { button, fill, h, notice, sender } from "./dom.js";
import { groupingForm } from "./grouping.js";
import { dropZone } from "./run_drop.js";
import { saveMenu } from "./save_menu.js";

/** @typedef {{ name: string, runs: string[], typical: string, verdict: string }} Row */

const SUBJECT = ["dataset", "protocol", "split", "group_by", "option.geometry", "option.runs", "option.grouping"];
const FORMATS = { tex: "LaTeX", csv: "CSV", json: "JSON", html: "Report" };
const HINT = "Click two rows to make their middle seeds A and B.";

/**
 * @param {HTMLElement} root
 * @param {(name: string, data?: object) => void} trigger
 */
export function mount(root, trigger) {
  const send = sender(trigger);
  const shows = fading(root, SUBJECT);
  const zone = dropZone();
  const table = new Table(send);
  /** What is on screen. Showing it again would lose what was typed or opened. */
  let shown = "";
  return {
    /** @param {any} value */
    show({ address, ...value }) {
      shows(address);
      table.address = address;
      if (shown === JSON.stringify(value)) return;
      shown = JSON.stringify(value);
      if (value.message) {
        const act = value.action ? () => send("start") : undefined;
        fill(root, notice(value, act), h(".toolbar", {}, rowButtons()));
      } else if (value.runs) {
        fill(root, zone, groupingForm(value.runs, (answer) => send("group", answer)));
      } else if (value.rows) {
        fill(root, table.showing(value));
      } else {
        const library = button("Choose from the Library", () => navigate({ "option.grouping": "1" }));
        fill(root, h(".invitation", {}, h("b", {}, "A table of many runs"), zone, library));
      }
    },
  };
}

function rowButtons() {
  return h(".group", {},
    button("Change the rows", () => navigate({ "option.grouping": "1" })),
    button("Close the table", () => navigate({ "option.runs": null })));
}

class Table {
  /** @param {(name: string, data?: object) => void} send */
  constructor(send) {
    this.send = send;
    this.address = "";
    /** @type {{ row: Row, line: HTMLElement, badges: HTMLElement }[]} */
    this.lines = [];
    /** The row that was clicked first, while the second is awaited. @type {Row | null} */
    this.first = null;
    this.hint = h("span.hint", { role: "status" });
    onMove(() => this.mark(null));
  }

  /** @param {{ html: string, rows: Row[], charts: object[], details: string }} value */
  showing({ html, rows, charts, details }) {
    // The HTML is from the server's templates, which escape every value.
    const top = h("div", { innerHTML: html });
    const [header, ...lines] = top.querySelectorAll(".leaderboard tr");
    header.append(h("th"));
    this.lines = rows.map((row, place) => this.enliven(row, lines[place], place));
    this.mark(null);
    const save = (/** @type {string} */ format) => this.send("save", { format, address: this.address });
    const downloads = Object.entries(FORMATS).map(([format, title]) => button(title, () => save(format)));
    const toolbar = h(".toolbar", {}, this.hint, h(".group", {}, downloads, saveMenu(save, "Figure of all rows"), rowButtons()));
    top.querySelector(".leaderboard").before(toolbar);
    const plots = h("div");
    const more = h("details", { ontoggle: () => more.open && drawCharts(plots, charts) },
      h("summary", {}, "Each seed, the gains, and AP by class"), plots, h("div", { innerHTML: details }));
    return h(".study.many", {}, top, more);
  }

  /**
   * @param {Row} row
   * @param {HTMLElement} line
   * @param {number} place
   */
  enliven(row, line, place) {
    const badges = h("span.badges");
    fill(line.firstElementChild, badges, button(row.name, null, { className: "link" }));
    line.dataset.verdict = row.verdict;
    line.onclick = () => this.pick(row);
    const worst = (/** @type {Event} */ event) => {
      event.stopPropagation();
      this.send("worst", { row: place, address: this.address });
    };
    const title = place ? "The image in which it loses most to the baseline" : "The image with the most errors";
    line.append(h("td", {}, button("Worst scene", worst, { className: "link", title })));
    return { row, line, badges };
  }

  /** @param {Row} row */
  pick(row) {
    if (this.first && this.first !== row) {
      navigate({ a: this.first.typical, b: row.typical, "threshold.a": null, "threshold.b": null });
    } else {
      this.mark(this.first ? null : row);
    }
  }

  /** @param {Row | null} first */
  mark(first) {
    this.first = first;
    this.hint.textContent = first ? `${first.name} is A. Now click the row for B.` : HINT;
    for (const { row, line, badges } of this.lines) {
      const chosen = ["a", "b"].filter((side) => row.runs.includes(parameter(side) ?? ""));
      const sides = first ? ["a"].filter(() => row === first) : chosen;
      fill(badges, sides.map((side) => h(`b.side.side-${side}`, {}, side.toUpperCase())));
      line.classList.toggle("marked", sides.length > 0);
    }
  }
}

// The form that asks which runs are seeds of one row, and which row is the baseline.

import { navigate } from "./address.js";
import { button, fill, h } from "./dom.js";
import { likelyBaseline, rowsOf } from "./rows.js";

/** @typedef {import("./rows.js").Offered} Offered */

/**
 * @param {Offered[]} offered
 * @param {(answer: { rows: [string, string[]][], classes: string | null }) => void} confirm
 */
export function groupingForm(offered, confirm) {
  const runs = structuredClone(offered);
  const listed = runs.filter((run) => run.listed);
  const baseline = h("select", { "aria-label": "Baseline" });
  const summary = h("p", { role: "status" });
  const numberings = new Set(listed.map((run) => run.classes).filter((text) => text !== null));
  const numbering = numberings.size === 1 ? [...numberings][0] : "";
  const classes = h("input", { type: "text", value: numbering, placeholder: "a,b,c  or  1=a,2=b", "aria-label": "Class numbers" });
  const answer = () => ({ rows: rowsOf(runs, baseline.value), classes: classes.value === numbering ? null : classes.value.trim() });
  const make = button("Make the table", () => confirm(answer()), { className: "primary" });

  function update() {
    const rows = rowsOf(runs, "");
    const names = rows.map(([name]) => name);
    const chosen = names.includes(baseline.value) ? baseline.value : likelyBaseline(names);
    fill(baseline, names.map((name) => h("option", { value: name, selected: name === chosen }, name)));
    const sizes = rows.map(([name, ids]) => `${name} (${ids.length} ${ids.length > 1 ? "seeds" : "seed"})`);
    summary.textContent = rows.length ? `Rows: ${sizes.join(", ")}.` : "No run is ticked.";
    make.disabled = !rows.length;
  }

  const lines = (/** @type {Offered[]} */ some) => runLines(some, update);
  const others = runs.filter((run) => !run.listed);
  // A table that was made before lists its baseline first.
  if (listed[0]?.grouped) fill(baseline, h("option", {}, listed[0].row));
  update();
  return h(".study.grouping", {},
    h("h3", {}, "Which runs are seeds of one row?"),
    h("p.hint", {}, "Runs with the same name for their row differ only in their seed. Correct any name that is wrong."),
    lines(listed),
    others.length > 0 && h("details", { open: !listed.length }, h("summary", {}, "Other runs in the Library"), lines(others)),
    summary,
    h(".toolbar", {},
      h(".group", {},
        h("label.slider", {}, "Baseline", baseline),
        h("label.slider", { title: "Only for YOLO or COCO predictions whose numbers are not the dataset's" }, "Class numbers, if they differ", classes)),
      h(".group", {}, button("Cancel", () => navigate({ "option.grouping": null, "option.runs": confirmedIds(listed) })), make)));
}

/** @param {Offered[]} runs */
function confirmedIds(runs) {
  return runs.filter((run) => run.grouped).map((run) => run.id).join(",");
}

/**
 * The columns suit the longest name, since mmdetection's names differ only at their ends.
 * @param {Offered[]} runs
 * @param {() => void} changed
 */
function runLines(runs, changed) {
  const lines = h(".run-lines", {}, runs.map((run) => runLine(run, changed)));
  lines.style.setProperty("--letters", String(Math.max(0, ...runs.map((run) => run.name.length))));
  return lines;
}

/**
 * @param {Offered} run
 * @param {() => void} changed
 */
function runLine(run, changed) {
  const tick = h("input", { type: "checkbox", checked: run.listed });
  const row = h("input", { type: "text", value: run.row, placeholder: run.name, disabled: !run.listed, "aria-label": `Row of ${run.name}` });
  tick.onchange = row.oninput = () => {
    Object.assign(run, { listed: tick.checked, row: row.value });
    row.disabled = !tick.checked;
    changed();
  };
  return h(".run-line", {}, h("label", { title: run.name }, tick, run.name), row);
}

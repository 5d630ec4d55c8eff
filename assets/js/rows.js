// A table's rows, from the runs that are ticked.

/**
 * @typedef {object} Offered
 * @property {string} id
 * @property {string} name
 * @property {string} row
 * @property {boolean} listed Whether it is in the table.
 * @property {boolean} grouped Whether its row was confirmed before.
 * @property {string | null} classes The class numbers of imported predictions.
 */

/**
 * Each row's name and runs, with the baseline first. A run without a row's name is a row of its own.
 * @param {Offered[]} runs
 * @param {string} baseline
 * @returns {[string, string[]][]}
 */
export function rowsOf(runs, baseline) {
  /** @type {Map<string, string[]>} */
  const rows = new Map([[baseline, []]]);
  for (const run of runs.filter(({ listed }) => listed)) {
    const name = run.row.trim() || run.name;
    rows.set(name, [...(rows.get(name) ?? []), run.id]);
  }
  return [...rows].filter(([, ids]) => ids.length);
}

/**
 * The shortest name that calls itself a baseline, or else one that others extend, or else the first.
 * @param {string[]} names
 */
export function likelyBaseline(names) {
  const byLength = names.toSorted((one, other) => one.length - other.length);
  const named = byLength.find((name) => /(^|[^a-z])(base(line)?|vanilla|control)([^a-z]|$)/i.test(name));
  const extended = byLength.find((name) => names.some((other) => other !== name && other.startsWith(name)));
  return named ?? extended ?? names[0];
}

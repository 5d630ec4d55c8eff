// Detect's answer: how many objects there are, and of which classes.

import { button, fill, h, swatch } from "./dom.js";

/**
 * @typedef {{ name: string, colour: string, count: number, isShown: boolean }} Count
 */

/**
 * Fill an element with the total and a bar for each class, the commonest first.
 * @param {HTMLElement} element
 * @param {Count[]} counts
 * @param {(name: string) => void} toggle Hides or shows a class.
 * @param {HTMLElement | false} action What stands beside the total.
 */
export function showCounts(element, counts, toggle, action) {
  const sorted = counts.toSorted((one, other) => other.count - one.count);
  const total = counts.reduce((sum, { count, isShown }) => sum + (isShown ? count : 0), 0);
  const rows = sorted.map(({ name, colour, count, isShown }) =>
    button([swatch(colour), h("span", {}, name), h("b", {}, count.toLocaleString("en"))], () => toggle(name), {
      className: "entry",
      title: isShown ? "Leave out" : "Count again",
      style: `--colour: ${colour}; --share: ${(100 * count) / sorted[0].count}%`,
      "aria-pressed": isShown,
      "data-key": `label ${name}`,
    }));
  fill(element,
    h("header", {}, h("div", {}, h("strong", {}, total.toLocaleString("en")), total === 1 ? " object" : " objects"), action),
    h("div", {}, rows, !rows.length && h("p.hint", {}, "Nothing was found. Try a lower confidence, another scale or another model.")));
}

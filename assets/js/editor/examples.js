// Which labels a search for similar boxes starts from, and which it learns from afterwards.

import { finder } from "../geometry.js";

/** @typedef {{ box: number[], corners?: number[], class: string | null, role: string }} Label */

/**
 * Give the objects of one class: the selected ones if there are several, and otherwise all.
 * One selected box only names the class, since a box stays selected after it is drawn.
 * @param {Label[]} labels
 * @param {Label[]} selected
 * @param {string | null | undefined} currentClass
 */
export function examplesAmong(labels, selected, currentClass) {
  const objects = selected.filter(({ role }) => role === "object");
  const key = objects.length ? objects[0].class : currentClass;
  return (objects.length > 1 ? objects : labels).filter((label) => label.role === "object" && label.class === key);
}

/**
 * Give a label's four corners, as eight numbers.
 * @param {Label} label
 */
export function cornersOf({ box: [left, top, right, bottom], corners }) {
  return corners ?? [left, top, right, top, right, bottom, left, bottom];
}

/**
 * Sort an image's boxes into those that are of a class and those that are not.
 * @param {{ labels: Label[], dismissed: number[][] }} edit
 * @param {string | null} key
 */
export function decisions({ labels, dismissed }, key) {
  const objects = labels.filter(({ role }) => role === "object");
  const accepted = objects.filter((label) => label.class === key).map(({ box }) => box);
  const others = objects.filter((label) => label.class !== key).map(({ box }) => box);
  // A box that was rejected only for its fit has a label on it.
  const isLabelled = finder(accepted, 0.3);
  return { accepted, rejected: [...others, ...dismissed.filter((box) => !isLabelled(box))] };
}

// What a decision in the review queue does to an image's edit, and how it is taken back.

import { newLabel, reshaped } from "./commands.js";
import { shapeIou } from "./shapes.js";

/**
 * @typedef {{ box: number[], corners?: number[], class: string | null }} Label
 * @typedef {{ labels: Label[], dismissed: number[][] }} Edit
 * @typedef {Label & { action: string, model: string, target: Label | null }} Item
 * @typedef {{ removed?: Label, added?: Label, dismissed?: number[] }} Decision
 */

/** @type {(labels: Label[], wanted?: Label | null) => Label | undefined} */
export const findLabel = (labels, wanted) =>
  wanted ? labels.findLast((label) => label.class === wanted.class && String(label.box) === String(wanted.box)) : undefined;

/**
 * @param {Edit} edit
 * @param {Item} item
 * @param {boolean} modelIsRight
 * @returns {Decision}
 */
export function decisionOn({ labels }, item, modelIsRight) {
  if (!modelIsRight) return { dismissed: (item.target ?? item).box };
  if (item.action === "add") {
    const there = labels.some((label) => label.class === item.class && shapeIou(label, item) >= 0.5);
    return there ? {} : { added: newLabel({ box: item.box, corners: item.corners }, item.class, item.model) };
  }
  // The user may have mended the label by hand since the queue was made.
  const removed = findLabel(labels, item.target);
  if (!removed || item.action === "remove") return { removed };
  const changed = item.action === "relabel" ? { class: item.class } : { proposed_by: item.model };
  return { removed, added: { ...(item.action === "move" ? reshaped(/** @type {any} */ (removed), item) : removed), ...changed } };
}

/** @type {(labels: Label[], out?: Label, put?: Label) => Label[]} */
function swapped(labels, out, put) {
  const found = findLabel(labels, out);
  if (out && !found) return labels;
  const others = labels.flatMap((label) => (label === found ? (put ?? []) : label));
  return put && !found ? [...others, put] : others;
}

/** @type {(edit: Edit, decision: Decision) => Edit} */
export const applied = ({ labels, dismissed }, decision) => ({
  labels: swapped(labels, decision.removed, decision.added),
  dismissed: decision.dismissed ? [...dismissed, decision.dismissed] : dismissed,
});

/**
 * Undo one decision, and nothing else that was done to the image since.
 * @type {(edit: Edit, decision: Decision) => Edit}
 */
export const reverted = ({ labels, dismissed }, decision) => ({
  labels: swapped(labels, decision.added, decision.removed),
  dismissed: dismissed.filter((box) => String(box) !== String(decision.dismissed)),
});

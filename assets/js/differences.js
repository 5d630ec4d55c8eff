// Where two runs disagree about an image, and how their panes are best laid out.

import { finder, iou } from "./geometry.js";
import { isDetection } from "./marks.js";

/**
 * @typedef {{ box: number[], label: string, outcome?: string | null, truth?: number }} Mark
 * @typedef {{ box: number[], label: string, a: Mark[], b: Mark[], foundBy?: string }} Difference
 */

const SAME_PLACE_IOU = 0.5;
/** Stacked panes take the room of the close-ups, so they must gain this much. */
const CLEARLY = 1.25;

/**
 * List the objects on which two runs differ, from the top of the image down.
 * @param {Mark[]} a
 * @param {Mark[]} b
 * @returns {Difference[]}
 */
export function differences(a, b) {
  const found = [...foundOnlyBy("a", a, b), ...foundOnlyBy("b", b, a)];
  addUnmatched(found, "a", a, b);
  addUnmatched(found, "b", b, a);
  return found.sort((one, other) => one.box[1] - other.box[1]);
}

/**
 * The labels that one side hits and the other misses.
 * @param {"a" | "b"} side
 * @param {Mark[]} own
 * @param {Mark[]} others
 * @returns {Difference[]}
 */
function foundOnlyBy(side, own, others) {
  const hits = new Map(own.filter((mark) => mark.outcome === "hit").map((mark) => [mark.truth, mark]));
  return others.filter((mark) => mark.outcome === "missed").flatMap((missed) => {
    const hit = hits.get(missed.truth);
    if (!hit) return [];
    const [a, b] = side === "a" ? [hit, missed] : [missed, hit];
    return [{ box: missed.box.slice(0, 4), label: missed.label, a: [a], b: [b], foundBy: side }];
  });
}

/**
 * Add the boxes that hit no label and that the other side has no like of. One object stays one difference.
 * @param {Difference[]} found
 * @param {"a" | "b"} side
 * @param {Mark[]} own
 * @param {Mark[]} others
 */
function addUnmatched(found, side, own, others) {
  /** @param {Mark} mark */
  const isLoose = (mark) => isDetection(mark) && mark.outcome !== "hit";
  const hasLike = finder(others.filter(isLoose).map((mark) => [...mark.box.slice(0, 4), mark.label]), SAME_PLACE_IOU);
  const hasPlace = finder(found.map((difference) => [...difference.box, difference]), SAME_PLACE_IOU);
  for (const mark of own.filter((each) => isLoose(each) && each.outcome !== "not scored")) {
    if (hasLike(mark.box, (/** @type {any[]} */ other) => other[4] === mark.label)) continue;
    const joined = hasPlace(mark.box, (/** @type {any[]} */ place) => iou(mark.box, place) >= SAME_PLACE_IOU && place[4][side].push(mark));
    if (!joined) found.push({ box: mark.box.slice(0, 4), label: mark.label, a: [], b: [], [side]: [mark] });
  }
}

/** @param {Difference} difference */
export function wordsFor({ label, a, b, foundBy }) {
  if (foundBy) return `${foundBy.toUpperCase()} alone finds: ${label}`;
  if (a.length && b.length) return `A: ${a[0].label}, B: ${b[0].label}`;
  const [side, mark] = a.length ? ["A", a[0]] : ["B", b[0]];
  return mark.outcome ? `${side}'s false alarm: ${label}` : `${side} alone: ${label}`;
}

/**
 * Whether two panes show a picture clearly larger one above the other than side by side.
 * @param {{ width: number, height: number }} picture
 * @param {number} across The room for both.
 * @param {number} down
 */
export function stacksBetter({ width, height }, across, down) {
  return Math.min(across / width, down / 2 / height) > CLEARLY * Math.min(across / 2 / width, down / height);
}

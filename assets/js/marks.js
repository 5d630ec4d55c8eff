// Which boxes the viewer shows, and how. All of it runs in the browser, so no setting waits for a model.

import { finder } from "./geometry.js";

const [SCORE, CLASS, OUTCOME, PARTNER, TRACK, CORNERS] = [4, 5, 6, 7, 8, 9];
const OUTCOMES = ["false alarm", "hit", "not scored"];
export const SIDE_COLOURS = { a: "#f59e0b", b: "#4f9dff" };
export const OUTCOME_COLOURS = { hit: "#22e07a", "false alarm": "#ff4d6d", missed: "#ffe74c", "not scored": "#a8b3c4" };

/** A model's boxes at a threshold, and the labels that they leave unfound. */
export function marksOf(model, threshold, labels) {
  const shown = model.boxes.filter((row) => row[SCORE] >= threshold - 5e-8);
  const marks = shown.map((row) => ({
    box: row, model, label: model.classes[row[CLASS]], score: row[SCORE], outcome: labels && OUTCOMES[row[OUTCOME]],
    truth: row[PARTNER], track: row[TRACK] >= 0 ? row[TRACK] : null, corners: row.length > CORNERS ? row.slice(CORNERS) : null,
  }));
  const found = new Set(shown.map((row) => row[PARTNER]));
  labels?.forEach(([left, top, right, bottom, classId, wanted, ...corners], index) => {
    if (!wanted || found.has(index)) return;
    marks.push({ box: [left, top, right, bottom], model, label: model.classes[classId], outcome: "missed", truth: index, corners: corners.length ? corners : null });
  });
  return marks.reverse();
}

export const isDetection = (mark) => mark.outcome !== "missed";

/** The detections of one model for which the other has no like box of the same class. */
export function onlyIn(own, others) {
  const boxes = others.filter(isDetection).map((mark) => [...mark.box.slice(0, 4), mark.label]);
  const has = finder(boxes, 0.5);
  return own.filter((mark) => isDetection(mark) && !has(mark.box, (other) => other[4] === mark.label));
}

export function captionOf(mark) {
  const track = mark.track === null ? "" : `#${mark.track} `;
  return isDetection(mark) ? `${track}${mark.label} ${mark.score.toFixed(2)}` : `missed ${mark.label}`;
}

export function countBy(marks, key) {
  const counts = new Map();
  for (const mark of marks) counts.set(mark[key], (counts.get(mark[key]) ?? 0) + 1);
  return counts;
}

/** A box's own two sides, which for a turned one are not those of its hull. */
export function sidesOf({ box, corners: c }) {
  return c ? [Math.hypot(c[2] - c[0], c[3] - c[1]), Math.hypot(c[4] - c[2], c[5] - c[3])] : [box[2] - box[0], box[3] - box[1]];
}

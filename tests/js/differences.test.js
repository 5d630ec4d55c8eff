import assert from "node:assert/strict";
import { test } from "node:test";

import { differences, stacksBetter, wordsFor } from "../../assets/js/differences.js";
import { smallestAt, widened } from "../../assets/js/geometry.js";
import { marksOf, sidesOf } from "../../assets/js/marks.js";

const [ALARM, HIT, IGNORED] = [0, 1, 2];
const at = (y) => [0, y, 10, y + 10];
const row = (y, classId, outcome = IGNORED, label = -1) => [...at(y), 0.9, classId, outcome, label];
const words = (a, b, labels) =>
  differences(...[a, b].map((boxes) => marksOf({ classes: ["car", "van"], boxes }, 0.5, labels))).map(wordsFor);

test("without labels, a difference is a box that the other lacks or calls something else", () => {
  const found = words([row(0, 0), row(20, 0), row(40, 0)], [row(1, 0), row(41, 1), row(60, 1)], null);
  assert.deepEqual(found, ["A alone: car", "A: car, B: van", "B alone: van"]);
});

test("with labels, shared hits, misses and false alarms agree, and one object is one difference", () => {
  const labels = [0, 20, 40].map((y) => [...at(y), 0, 1]);
  const a = [row(0, 0, HIT, 0), row(40, 1, ALARM), row(60, 0, ALARM), row(80, 1, ALARM), row(100, 0)];
  const b = [row(0, 0, HIT, 0), row(40, 0, HIT, 2), row(60, 0, ALARM)];
  assert.deepEqual(words(a, b, labels), ["B alone finds: car", "A's false alarm: van"]);
});

test("a panorama's panes are stacked, and a photo's lie side by side", () => {
  assert.equal(stacksBetter({ width: 9000, height: 800 }, 1250, 540), true);
  assert.equal(stacksBetter({ width: 1360, height: 765 }, 1250, 540), false);
});

test("a turned box is hit and measured by its outline, in either order of corners", () => {
  for (const corners of [[0, 3, 4, 0, 34, 40, 30, 43], [4, 0, 0, 3, 30, 43, 34, 40]]) {
    const boat = { box: [0, 0, 34, 43], corners };
    assert.equal(smallestAt([boat], [17, 21], 2), boat);
    assert.equal(smallestAt([boat], [20, 20], 2), boat);
    assert.equal(smallestAt([boat], [30, 5], 2), null);
    assert.deepEqual(sidesOf(boat), [5, 50]);
    assert.deepEqual(sidesOf({ corners: widened(corners, 2) }).map(Math.round), [9, 54]);
  }
});

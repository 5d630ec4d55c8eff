import assert from "node:assert/strict";
import { test } from "node:test";

import { captionOf, marksOf } from "../../assets/js/marks.js";

const DIAMOND = [5, 0, 10, 5, 5, 10, 0, 5];

test("marks carry the corners and track ids of the rows that have them", () => {
  const boxes = [[0, 0, 10, 10, 0.9, 0, 0, -1, 0, ...DIAMOND], [0, 0, 4, 4, 0.8, 0, 0, -1, -1], [0, 0, 2, 2, 0.7, 0, 0, -1]];
  const labels = [[0, 0, 10, 10, 0, 1, ...DIAMOND], [0, 0, 3, 3, 0, 1]];
  const marks = marksOf({ classes: ["car"], boxes }, 0.5, labels).reverse();
  assert.deepEqual(marks.map(captionOf), ["#0 car 0.90", "car 0.80", "car 0.70", "missed car", "missed car"]);
  assert.deepEqual(marks.map((mark) => mark.corners), [DIAMOND, null, null, DIAMOND, null]);
});

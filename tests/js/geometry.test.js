import assert from "node:assert/strict";
import { test } from "node:test";

import { between, finder, iou, smallestAt } from "../../assets/js/geometry.js";

test("IoU is the shared area over the joint one", () => {
  assert.equal(iou([0, 0, 10, 10], [5, 0, 15, 10]), 1 / 3);
  assert.equal(iou([0, 0, 10, 10], [10, 0, 20, 10]), 0);
});

test("a box is the same whichever way it was dragged", () => {
  assert.deepEqual(between([30, 5], [10, 20]), [10, 5, 30, 20]);
});

test("a click reaches a small box inside a large one", () => {
  const large = { box: [0, 0, 100, 100] };
  const small = { box: [40, 40, 50, 50] };
  assert.equal(smallestAt([small, large], [45, 45], 4), small);
  assert.equal(smallestAt([small, large], [52, 45], 4), large);
  assert.equal(smallestAt([small], [52, 45], 4), small);
});

test("the finder sees overlaps across its cells' borders", () => {
  const overlapsAny = finder([[120, 120, 140, 140]], 0.3);
  assert.ok(overlapsAny([129, 120, 149, 140]));
  assert.ok(!overlapsAny([135, 135, 155, 155]));
});

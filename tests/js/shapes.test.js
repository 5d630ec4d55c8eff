import assert from "node:assert/strict";
import { test } from "node:test";

import { alongAxis, bySide, grown, moved, placed, resized, shapeAt, shapeIou, sidesOf, turned, usualAspect } from "../../assets/js/editor/shapes.js";

const SIZE = { width: 100, height: 100 };
// 50 long and 10 wide, heading along (0.8, 0.6).
const boat = alongAxis([20, 20], [60, 50], 10);
const sides = (shape) => sidesOf(shape).map((side) => Math.round(side * 10) / 10);

test("a drag along the axis and three clicks give the same box, whichever side is clicked", () => {
  assert.deepEqual(boat, { box: [17, 16, 63, 54], corners: [23, 16, 63, 46, 57, 54, 17, 24] });
  assert.deepEqual(bySide([23, 16], [63, 46], [37, 39]), boat);
  assert.deepEqual(bySide([17, 24], [57, 54], [23, 16]), boat);
});

test("a move keeps the corners, and a group stops at the edge as one", () => {
  assert.deepEqual(moved([boat], [1, 0], SIZE)[0].corners, [24, 16, 64, 46, 58, 54, 18, 24]);
  const pair = [{ box: [2, 0, 12, 10] }, { box: [50, 0, 60, 10] }];
  assert.deepEqual(moved(pair, [-10, -1], SIZE), [{ box: [0, 0, 10, 10] }, { box: [48, 0, 58, 10] }]);
});

test("a handle moves its own sides only", () => {
  const longer = resized(boat, [1, 0], [68 - 3, 56 + 4]);
  assert.deepEqual(longer.corners, [23, 16, 71, 52, 65, 60, 17, 24]);
  assert.deepEqual(sides(resized(boat, [1, 1], [54, 58])), [50, 15]);
  assert.deepEqual(resized({ box: [10, 10, 20, 20] }, [1, 1], [5, 30]), { box: [5, 10, 10, 30] });
  assert.deepEqual(resized({ box: [10, 10, 20, 10] }, [0, 1], [15, 18]), { box: [10, 10, 20, 18] });
});

test("keys resize down to a pixel and up to the image's edge", () => {
  assert.deepEqual(grown({ box: [90, 0, 99.5, 1] }, [1, 0], SIZE).box, [90, 0, 100, 1]);
  assert.deepEqual(grown({ box: [90, 90, 100, 100] }, [0, 1], SIZE).box, [90, 90, 100, 100]);
  assert.deepEqual(grown({ box: [90, 0, 100, 1] }, [0, -1], SIZE).box, [90, 0, 100, 1]);
  assert.deepEqual(sides(grown(boat, [1, 0], SIZE)), [51, 10]);
  assert.deepEqual(sides(grown(turned(boat, 180), [0, -1], SIZE)), [50, 9]);
  assert.deepEqual(sides(grown(boat, [1, 0], { width: 60, height: 100 })), [50, 10]);
});

test("turning is clockwise about the centre, and makes an upright box oriented", () => {
  assert.deepEqual(turned({ box: [0, 10, 30, 20] }, 90), { box: [10, 0, 20, 30], corners: [20, 0, 20, 30, 10, 30, 10, 0] });
});

test("a point picks by polygon, not by hull", () => {
  const neighbour = alongAxis([26, 12], [66, 42], 9);
  assert.equal(shapeAt([boat, neighbour], [40, 35], 1), boat);
  assert.equal(shapeAt([boat, neighbour], [46, 27], 1), neighbour);
  assert.equal(shapeAt([boat, neighbour], [20, 50], 1), undefined);
});

test("crossing boxes share a hull but little area", () => {
  const bar = { box: [0, 20, 50, 30] };
  assert.ok(Math.abs(shapeIou(turned(bar, 45), turned(bar, -45)) - 100 / 900) < 1e-3);
  assert.ok(shapeIou(boat, turned(boat, 180)) > 0.999);
});

test("a new box is as slim as the last ones", () => {
  assert.equal(usualAspect([{ box: [0, 0, 9, 9] }, boat]), 0.2);
  assert.equal(usualAspect([]), 0.4);
});

test("a box pasted from a larger image lands wholly inside", () => {
  const far = [{ box: [500, 40, 520, 60] }];
  assert.deepEqual(placed(far, [-410, -50], SIZE), [{ box: [80, 0, 100, 20] }]);
  assert.deepEqual(placed(far, [-460, 0], SIZE), [{ box: [40, 40, 60, 60] }]);
});

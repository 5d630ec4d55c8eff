import assert from "node:assert/strict";
import { test } from "node:test";

import { coordinatesText, holds, interpolated, scaleBar } from "../../assets/js/ground.js";

const ring = (left, top, right, bottom) => [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]];

test("a hole holds nothing, and a centre on a border is in exactly one area", () => {
  const holed = [ring(0, 0, 100, 100), ring(40, 40, 60, 60)];
  assert.deepEqual([[45, 45, 55, 55], [5, 5, 15, 15]].map((box) => holds(holed, box)), [false, true]);
  assert.deepEqual([holed, [ring(100, 0, 200, 100)]].map((rings) => holds(rings, [95, 5, 105, 15])), [false, true]);
});

test("coordinates are interpolated across the 180th meridian", () => {
  const grid = [[[1, 179, -16], [1, 183, -16]], [[1, 179, -18], [1, 183, -18]]];
  const values = interpolated(grid, { width: 400, height: 100 }, [200, 25]);
  assert.equal(coordinatesText(values, null), "16.500000° S, 179.000000° W");
});

test("the scale bar has a round length", () => {
  assert.deepEqual(scaleBar(0.5, 140), { pixels: 100, text: "50 m" });
  assert.deepEqual([0.002, 20].map((metres) => scaleBar(metres, 140).text), ["20 cm", "2 km"]);
});

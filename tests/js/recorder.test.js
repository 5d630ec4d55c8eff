import assert from "node:assert/strict";
import { test } from "node:test";

import { hexOf, recorder } from "../../assets/js/recorder.js";

test("a colour keeps its own opacity and the canvas's", () => {
  assert.equal(hexOf("#ff4d6d"), "#ff4d6dff");
  assert.equal(hexOf("rgba(15, 23, 42, 0.8)", 0.5), "#0f172a66");
});

test("what is drawn on a zoomed canvas is noted in the image's pixels", () => {
  const real = { globalAlpha: 1, font: "600 12px sans-serif", getLineDash: () => [4, 3] };
  const { context, shapes, texts } = recorder(real, [100, 50], 2);
  Object.assign(context, { strokeStyle: "#00ff00", fillStyle: "#ffffff", lineWidth: 1 });
  context.strokeRect(0, 0, 20, 10);
  context.fillText("car", 4, 8);
  const points = [[100, 50], [110, 50], [110, 55], [100, 55]];
  assert.deepEqual(shapes, [{ points, closed: true, stroke: "#00ff00ff", width: 0.5, dashed: true }]);
  assert.deepEqual(texts, [{ text: "car", at: [102, 54], size: 6, colour: "#ffffffff" }]);
});

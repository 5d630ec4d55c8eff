import assert from "node:assert/strict";
import { test } from "node:test";

import { decisions, examplesAmong } from "../../assets/js/editor/examples.js";

/** @type {(left: number, key: string | null, role?: string) => any} */
const label = (left, key, role = "object") => ({ box: [left, 0, left + 10, 10], class: key, role });
const labels = [label(0, "boat"), label(20, "boat"), label(40, "boat"), label(60, "car"), label(80, null, "region")];

test("the box that was just drawn stands for its whole class, and several selected ones for themselves", () => {
  assert.deepEqual(examplesAmong(labels, [labels[2]], "car"), labels.slice(0, 3));
  assert.deepEqual(examplesAmong(labels, labels.slice(1), "car"), labels.slice(1, 3));
  assert.deepEqual(examplesAmong(labels, [], "car"), [labels[3]]);
  assert.deepEqual(examplesAmong(labels, [labels[4]], null), []);
});

test("other classes count as rejected, and a box that was drawn again does not", () => {
  const dismissed = [[2, 0, 12, 10], [200, 0, 210, 10]];
  const { accepted, rejected } = decisions({ labels, dismissed }, "boat");
  assert.equal(accepted.length, 3);
  assert.deepEqual(rejected, [labels[3].box, dismissed[1]]);
});

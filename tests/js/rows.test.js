import assert from "node:assert/strict";
import { test } from "node:test";

import { likelyBaseline, rowsOf } from "../../assets/js/rows.js";

test("ticked runs of one name are one row, and the baseline comes first", () => {
  const runs = [["1", "ours"], ["2", "old"], ["3", " ours "], ["4", ""], ["5", "old", false]];
  const offered = runs.map(([id, row, listed = true]) => ({ id, row, listed, name: `run ${id}` }));
  assert.deepEqual(rowsOf(offered, "old"), [["old", ["2"]], ["ours", ["1", "3"]], ["run 4", ["4"]]]);
});

test("the baseline is guessed from the names", () => {
  assert.equal(likelyBaseline(["attention", "baseline+p2", "baseline"]), "baseline");
  assert.equal(likelyBaseline(["database", "yolo+p2", "yolo"]), "yolo");
  assert.equal(likelyBaseline(["one", "two"]), "one");
});

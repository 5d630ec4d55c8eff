import assert from "node:assert/strict";
import { test } from "node:test";

import { addressWith, agree } from "../../assets/js/address.js";

test("a change keeps the other parameters, and an empty one is removed", () => {
  const address = addressWith("?a=x&b=y&__theme=dark", { a: "a&b = c", b: null, split: "" });
  assert.deepEqual([...new URLSearchParams(address)], [["a", "a&b = c"], ["__theme", "dark"]]);
});

test("thresholds agree as numbers, and names only as they are written", () => {
  assert.ok(agree("?threshold.a=1.0&image=1", "?threshold.a=1&image=2", ["threshold.a", "split"]));
  assert.ok(!agree("?threshold.a=0", "", ["threshold.a"]));
  assert.ok(!agree("?image=1.0", "?image=1", ["image"]));
});

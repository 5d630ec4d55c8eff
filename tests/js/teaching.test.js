import assert from "node:assert/strict";
import { test } from "node:test";

import { withRejected } from "../../assets/js/editor/rejections.js";
import { centredIn, checkInWords } from "../../assets/js/editor/teaching_counts.js";

test("an object across an edge belongs to the one region that holds its centre", () => {
  const across = { box: [90, 10, 110, 20] };
  assert.deepEqual(centredIn([across], [[0, 0, 100, 100]]), []);
  assert.deepEqual(centredIn([across], [[100, 0, 200, 100]]), [across]);
});

test("only a rejected proposal for the user's own class is a negative", () => {
  const boat = { box: [0, 0, 9, 9], name: "boat", class: "boat" };
  const car = { box: [20, 0, 29, 9], name: "car" };
  assert.deepEqual(withRejected({ dismissed: [] }, [boat, car]), { dismissed: [boat.box, car.box], negatives: [boat.box] });
});

test("a check of a region without objects still tells of false proposals", () => {
  assert.match(checkInWords({ objects: 12, found: 9, false: 1 }), /found 9 of its 12 objects, with 1 false proposal\.$/);
  assert.match(checkInWords({ objects: 0, found: 0, false: 4 }), /nothing to find there, with 4 false proposals/);
});

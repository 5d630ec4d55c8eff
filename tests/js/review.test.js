import assert from "node:assert/strict";
import { test } from "node:test";

import { applied, decisionOn, reverted } from "../../assets/js/editor/decisions.js";
import { missingFrom, otherChanges } from "../../assets/js/editor/history.js";
import { edged } from "../../assets/js/editor/painting.js";
import { Proposals } from "../../assets/js/editor/proposals.js";
import { Review } from "../../assets/js/editor/review.js";
import { turned } from "../../assets/js/editor/shapes.js";

const van = { box: [0, 0, 10, 10], class: "van", role: "object" };
const edit = { labels: [van], dismissed: [] };
const tilted = turned({ box: [1, 1, 13, 9] }, 30);
const item = (action, more) => ({ action, ...tilted, class: "car", model: "m", target: { ...van }, ...more });
const after = (doubt, yes = true) => applied(edit, decisionOn(edit, doubt, yes));

test("each decision changes only the label in question", () => {
  assert.deepEqual(after(item("relabel")).labels, [{ ...van, class: "car" }]);
  assert.deepEqual(after(item("move")).labels, [{ ...van, ...tilted, proposed_by: "m" }]);
  assert.deepEqual(after(item("remove")).labels, []);
  assert.deepEqual(after(item("add", { target: null })).labels[1].corners, tilted.corners);
  assert.deepEqual(after(item("move"), false), { labels: [van], dismissed: [van.box] });
  assert.deepEqual(after(item("move", { target: { ...van, box: [5, 5, 9, 9] } })), edit);
});

test("a decision is taken back after a reload, and later edits stay", () => {
  const later = { box: [50, 50, 60, 60], class: "car" };
  for (const doubt of [item("relabel"), item("move"), item("remove"), item("add", { target: null })]) {
    for (const yes of [true, false]) {
      const { labels, dismissed } = structuredClone(after(doubt, yes));
      const back = reverted({ labels: [later, ...labels], dismissed }, decisionOn(edit, doubt, yes));
      assert.deepEqual(back, { labels: [later, van], dismissed: [] });
    }
  }
});

/** A queue of two removals, the first in the open image. No other image ever arrives. */
async function reviewing(second) {
  const sheet = { place: { name: "a" }, edit, change: (changes) => (sheet.edit = { ...sheet.edit, ...changes }) };
  const nothing = () => {};
  const editor = { sheet, select: nothing, attempt: (act) => act(), stage: { focus: nothing, element: { focus: nothing } } };
  editor.visit = () => new Promise(nothing);
  const review = new Review(editor);
  await review.start({ items: ["a", second].map((image) => item("remove", { image })), scope: "All." });
  return review;
}

test("one undo too many does not make the first decision again", async () => {
  const review = await reviewing("a");
  assert.ok(!review.ownsUndo);
  await review.decide(true);
  await review.back();
  assert.ok(review.ownsUndo);
  await review.back();
  assert.deepEqual(review.editor.sheet.edit, edit);
});

test("undo is not left to the image while the queue waits for the next one", async () => {
  const review = await reviewing("b");
  review.decide(true);
  assert.ok(review.ownsUndo);
});

test("a preview counts a changed class as one label that goes and one that returns", () => {
  assert.deepEqual(missingFrom([van, { ...van, class: "car" }], [{ ...van }]), [{ ...van, class: "car" }]);
});

test("a preview tells of attributes, the status and finished regions too", () => {
  assert.equal(missingFrom([{ ...van, occlusion: 1 }], [{ ...van, occlusion: 0 }]).length, 1);
  const marked = { done: true, finished: [[0, 0, 9, 9]] };
  assert.equal(otherChanges({ done: false }, marked), "The image is no longer done. Its finished regions change.");
  assert.equal(otherChanges(marked, structuredClone(marked)), "");
});

function proposing(labels) {
  const sheet = { edit: { labels, dismissed: [] }, change: (changes) => (sheet.edit = { ...sheet.edit, ...changes }) };
  return new Proposals({ sheet, tools: [], keyFor: async (name) => name });
}

test("accepting twice while a class is being added saves each proposal once", async () => {
  const proposals = proposing([]);
  const offered = [{ ...tilted, name: "boat" }];
  await Promise.all([proposals.accept(offered), proposals.accept(offered)]);
  assert.deepEqual(proposals.editor.sheet.edit.labels.map((label) => label.corners), [tilted.corners]);
});

test("an oriented label hides the proposals on it, and not those that cross it", () => {
  const [along, across] = [45, -45].map((degrees) => turned({ box: [0, 20, 50, 30] }, degrees));
  assert.deepEqual(proposing([along]).unanswered([along, across]), [across]);
});

test("a white outline lies on a wider dark one", () => {
  const styles = [];
  edged({ box: (box, style) => styles.push(style) }, van, { dashed: true });
  const [under, over] = styles;
  assert.ok(under.colour !== over.colour && under.width > over.width && !under.dashed);
});

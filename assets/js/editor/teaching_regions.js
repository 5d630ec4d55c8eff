// Finished regions: rectangles in which every object is labelled.
//
// A region is first open, while the user completes its labels, and is stored when they finish it.

import { button, h } from "../dom.js";
import { centredIn, sameBox } from "./teaching_counts.js";

/** @typedef {number[]} Box */

const LEAST_SIDE = 16;
const FINISHED = "#4ade80";
const OPEN = "#facc15";
/** The share of the stage that a region is zoomed to. */
const SHOWN_SHARE = 0.72;
const IS_DONE = "This image is done, so all of it counts as labelled; click Reopen to label it by regions.";

export class Regions {
  /**
   * @param {any} editor
   * @param {() => void} expected Called when a region is likely to be finished soon.
   */
  constructor(editor, expected) {
    this.editor = editor;
    this.expected = expected;
    /** @type {Box | null} */
    this.open = null;
    /** @type {import("./tools.js").Mode} */
    this.mode = {
      title: "Mark a region",
      key: "g",
      grab: (point) => editor.gestures.banding(point, (/** @type {Box} */ box) => this.begin(box)),
      click: (point) => this.reopen(point),
      describe: (point) => ({ cursor: "crosshair", text: this.at(point) && "Click to reopen this region" }),
    };
  }

  /** @returns {Box[]} */
  get finished() {
    return this.editor.sheet.edit.finished ?? [];
  }

  /** @returns {any[]} The proposals that are unanswered in the open region. */
  get standing() {
    return centredIn(this.editor.proposals.shown, this.open ? [this.open] : []);
  }

  /** Whether the standing proposals are likely to be wanted: they are of the dataset's classes. */
  get wantsStanding() {
    return this.standing.every((proposal) => isOwnClass(this.editor, proposal));
  }

  /** @param {number[]} point */
  at([x, y]) {
    return this.finished.find((region) => centredIn([{ box: [x, y, x, y] }], [region]).length);
  }

  /** @param {Box} box */
  begin(box) {
    if (this.editor.sheet.edit.done) return this.editor.complain(IS_DONE);
    if (Math.min(box[2] - box[0], box[3] - box[1]) < LEAST_SIDE) {
      return this.editor.complain("That region is too small; drag around a dozen or more objects.");
    }
    this.open = box;
    this.expected();
    this.editor.setMode(null);
  }

  /** @param {Box} box */
  visit(box) {
    const { stage } = this.editor;
    const zoom = SHOWN_SHARE * Math.min(stage.size[0] / (box[2] - box[0]), stage.size[1] / (box[3] - box[1]));
    stage.look((box[0] + box[2]) / 2, (box[1] + box[3]) / 2, zoom);
    this.begin(box);
  }

  /** @param {number[]} point */
  reopen(point) {
    const region = this.at(point);
    if (!region || this.editor.sheet.edit.done) return;
    this.editor.sheet.change({ finished: this.finished.filter((other) => other !== region) }, "reopened a region");
    this.begin(region);
  }

  /** Standing proposals are answered first, or the objects among them would be taught as background. */
  async finish(accept = this.wantsStanding) {
    const { open, standing } = this;
    const { sheet, proposals } = this.editor;
    if (!open) return this.editor.complain("No region is open; press G and drag one.");
    if (sheet.edit.done) return this.editor.complain(IS_DONE);
    if (accept) await proposals.accept(standing);
    else proposals.reject(standing);
    if (this.open !== open) return;
    this.open = null;
    sheet.change({ finished: [...this.finished.filter((other) => !sameBox(other, open)), open] }, "finished a region");
  }

  close() {
    if (!this.open) return false;
    this.open = null;
    this.editor.refresh();
    return true;
  }

  banner() {
    if (!this.open) return null;
    const count = this.standing.length;
    const labelled = centredIn(this.editor.labels, [this.open]).length;
    /** @type {(text: string, accept: boolean) => HTMLElement} */
    const finishing = (text, accept) => {
      const byKey = accept === this.wantsStanding ? { className: "primary", title: "Key: K" } : {};
      return button(text, () => this.editor.attempt(() => this.finish(accept)), byKey);
    };
    const endings = count
      ? [finishing(`Accept ${count} and finish`, true), finishing(`Reject ${count} and finish`, false)]
      : [finishing("Finish the region", true)];
    return h(".banner", { role: "status" },
      h("span", {}, `Label every object whose centre is in the yellow region (${labelled} so far).`),
      h(".group", {}, endings, button("Cancel", () => this.close())));
  }

  /** @param {any} pen */
  paint(pen) {
    for (const region of this.editor.sheet.edit.done ? [] : this.finished) {
      pen.box(region, { colour: FINISHED, width: 2, wash: `${FINISHED}1a` });
    }
    if (this.open) pen.box(this.open, { colour: OPEN, width: 2.5 });
  }
}

/**
 * @param {any} editor
 * @param {{ class?: string, name: string }} proposal
 */
export function isOwnClass(editor, proposal) {
  /** @type {{ name: string }[]} */
  const classes = editor.classes;
  return Boolean(proposal.class) || editor.proposals.ownClass || !classes.length || classes.some(({ name }) => name === proposal.name);
}

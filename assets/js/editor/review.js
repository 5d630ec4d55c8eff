// Walking the places where the models doubt the labels, one key for each decision.

import { button, h } from "../dom.js";
import { applied, decisionOn, findLabel, reverted } from "./decisions.js";
import { edged, IN_QUESTION } from "./painting.js";
import { hullOf, pointsOf } from "./shapes.js";

const OFFERS = { add: "Add it", relabel: "Change the label's class", move: "Move the label to it", remove: "Remove the label" };

export class Review {
  constructor(editor) {
    Object.assign(this, { editor, queue: [], decisions: [], scope: null, busy: false });
  }

  /** Each item that is behind has a decision, which for a skipped one is empty. */
  get position() {
    return this.decisions.length;
  }

  get item() {
    const item = this.queue[this.position];
    return item?.image === this.editor.sheet.place.name ? item : null;
  }

  get isThrough() {
    return Boolean(this.scope) && this.position >= this.queue.length;
  }

  /**
   * Undo belongs to the queue unless the user has edited since it last moved. That holds also on the way to the
   * next image, and back at the start, where the image's own undo would make the first decision again.
   */
  get ownsUndo() {
    return Boolean(this.scope) && (this.busy || (this.hasMoved && this.arrivedAt === this.editor.sheet.edit));
  }

  async start({ items, scope }) {
    Object.assign(this, { queue: items, scope, decisions: [], hasMoved: false });
    await this.show();
  }

  /** Gives whether it was on the screen. */
  end() {
    const was = Boolean(this.item) || this.isThrough;
    if (was) this.clear(), this.editor.refresh();
    return was;
  }

  clear() {
    Object.assign(this, { queue: [], decisions: [], scope: null });
  }

  async show() {
    const { editor } = this, item = this.queue[this.position];
    if (item && item.image !== editor.sheet.place.name) await editor.visit(item.image);
    this.arrivedAt = editor.sheet.edit;
    editor.select([]);
    if (item) editor.stage.focus(hullOf([item, item.target ?? item].flatMap(pointsOf)));
    editor.stage.element.focus({ preventScroll: true });
  }

  /** A second key press must not act on an item that is not yet on the screen. */
  async moving(step) {
    if (this.busy) return;
    this.busy = true;
    this.hasMoved = true;
    await this.editor.attempt(async () => (await step(), this.show()));
    this.busy = false;
  }

  decide(modelIsRight) {
    const { item } = this, { sheet } = this.editor;
    return item && this.moving(() => {
      const decision = decisionOn(sheet.edit, item, modelIsRight);
      if (Object.values(decision).some(Boolean)) sheet.change(applied(sheet.edit, decision), "review");
      this.decisions.push(decision);
    });
  }

  skip() {
    return this.queue[this.position] && this.moving(() => this.decisions.push({}));
  }

  back() {
    return this.position > 0 && this.moving(async () => {
      const { editor } = this, { image } = this.queue[this.position - 1];
      if (image !== editor.sheet.place.name) await editor.visit(image);
      if (image !== editor.sheet.place.name) return;
      const decision = this.decisions.pop();
      if (Object.values(decision).some(Boolean)) editor.sheet.change(reverted(editor.sheet.edit, decision), "review undone");
    });
  }

  banner() {
    const { item, position, queue, scope } = this;
    if (!scope) return null;
    const back = position > 0 && button("Back (Ctrl+Z)", () => this.back());
    const skip = button("Skip (S)", () => this.skip()), end = button("End", () => (this.clear(), this.editor.refresh()));
    const banner = (title, text, ...buttons) =>
      h(".banner.review", { role: "status" }, h("span", {}, h("b", {}, title), text), h(".group", {}, buttons));
    if (this.isThrough) return banner(queue.length ? "The queue is through. " : "No doubts found. ", scope, back, end);
    const place = `${position + 1} of ${queue.length}. `;
    if (!item) return banner(place, `The queue waits at ${queue[position].image}.`, button("Go on", () => this.moving(() => {})), skip, end);
    return banner(place, item.reason,
      button(`${OFFERS[item.action]} (Y)`, () => this.decide(true), { className: "primary" }),
      button("The labels are right (X)", () => this.decide(false)), skip, back, end);
  }

  paint(pen) {
    const { item, editor } = this, label = item && findLabel(editor.labels, item.target);
    if (item && ["add", "move"].includes(item.action)) edged(pen, item, { width: 2, dashed: true });
    if (label) edged(pen, label, { colour: IN_QUESTION, width: 3, tag: `labelled ${editor.nameOf(label)}` });
  }
}

// Walking the places where the models doubt the labels, one key for each decision.

import { button, h } from "../dom.js";
import { finder, iou } from "../geometry.js";
import { newLabel, reshaped } from "./commands.js";

const OFFERS = { add: "Add it", relabel: "Change the label's class", move: "Move the label to it" };

export class Review {
  constructor(editor) {
    Object.assign(this, { editor, queue: [], position: 0, busy: false });
  }

  get item() {
    const item = this.queue[this.position];
    return item?.image === this.editor.sheet.place.name ? item : null;
  }

  async start(queue) {
    this.queue = queue;
    if (queue.length) await this.go(0);
    else this.editor.complain("Nothing to review: the models and the labels agree.");
  }

  end() {
    this.queue = [];
    this.editor.refresh();
  }

  async go(position) {
    if (position >= this.queue.length) return this.end();
    const { image, box } = this.queue[(this.position = Math.max(position, 0))];
    if (image !== this.editor.sheet.place.name) await this.editor.visit(image);
    this.editor.select([]);
    this.editor.stage.focus(box);
    this.editor.stage.element.focus({ preventScroll: true });
  }

  /** A second key press must not decide on an item that is not yet on the screen. */
  async decide(modelIsRight) {
    const { item, editor } = this, { sheet } = editor;
    if (!item || this.busy) return;
    this.busy = true;
    try {
      if (modelIsRight) sheet.change({ labels: corrected(sheet.edit.labels, item, await editor.keyFor(item.name)) }, "review");
      else sheet.change({ dismissed: [...sheet.edit.dismissed, item.box] }, "review");
      await this.go(this.position + 1);
    } finally {
      this.busy = false;
    }
  }

  banner() {
    const { item } = this;
    return item && h(".banner", { role: "status" },
      h("span", {}, h("b", {}, `${this.position + 1} of ${this.queue.length}. `), item.reason),
      h(".group", {},
        button(`${OFFERS[item.action]} (Y)`, () => this.decide(true), { className: "primary" }),
        button("The labels are right (X)", () => this.decide(false)),
        button("Skip (S)", () => this.go(this.position + 1)), button("End (Esc)", () => this.end())));
  }
}

function corrected(labels, { action, box, target, model }, key) {
  const wrong = target && labels.find((label) => label.class !== null && iou(label.box, target) > 0.98);
  const right = wrong && (action === "relabel" ? { ...wrong, class: key } : { ...reshaped(wrong, box), proposed_by: model });
  if (wrong) return labels.map((label) => (label === wrong ? right : label));
  // An earlier decision may already have put a label here.
  const there = finder(labels.filter((label) => label.class === key).map((label) => label.box), 0.5);
  return there(box) ? labels : [...labels, newLabel({ box }, key, model)];
}

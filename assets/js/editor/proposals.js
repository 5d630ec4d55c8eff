// A model's boxes, offered until each is accepted as a label or rejected.

import { request } from "../dom.js";
import { finder } from "../geometry.js";
import { newLabel } from "./commands.js";

export class Proposals {
  constructor(editor) {
    Object.assign(this, { editor, on: null, boxes: [], shown: [], threshold: null, ownClass: false });
  }

  /** Until the user decides, they are on for images that are not done. */
  get wanted() {
    return Boolean(this.editor.run) && (this.on ?? !this.editor.sheet.edit.done);
  }

  toggle() {
    this.on = !this.wanted;
    this.editor.refresh();
  }

  /** Those that no label covers and nobody has rejected. */
  refresh() {
    const { sheet, labels, run, model, review } = this.editor, asked = JSON.stringify([sheet.place, run, model]);
    const active = this.wanted && !review.item;
    if (active && asked !== this.asked) this.load((this.asked = asked));
    if (!active || asked !== this.asked) return (this.shown = []);
    const [labelled, rejected] = [finder(labels.map((label) => label.box), 0.6), finder(sheet.edit.dismissed, 0.9)];
    this.shown = this.boxes.filter(({ box, confidence }) => confidence >= this.threshold && !labelled(box) && !rejected(box));
  }

  async load(asked) {
    const { sheet, run, model } = this.editor;
    Object.assign(this, { boxes: [], status: `Running ${model}…` });
    const answer = await request("editor/proposals", { ...sheet.place, run }).catch((error) => ({ error }));
    if (asked !== this.asked) return;
    if (answer.model !== this.model) this.threshold = answer.threshold;
    Object.assign(this, { boxes: answer.boxes ?? [], model: answer.model, status: answer.error?.message });
    this.editor.refresh();
  }

  /** A class that the dataset lacks is added, unless they are all to take the chosen one. */
  async accept(proposals) {
    const { editor } = this, { sheet } = editor, keys = new Map();
    for (const name of new Set(proposals.map((proposal) => proposal.name))) {
      keys.set(name, this.ownClass && editor.currentClass ? editor.currentClass : await editor.keyFor(name));
    }
    const labels = proposals.map(({ box, name }) => newLabel(box, keys.get(name), this.model));
    if (labels.length === 1) editor.selected = new Set(labels);
    if (labels.length) sheet.change({ labels: [...sheet.edit.labels, ...labels] }, "accepted proposals");
  }

  reject(proposals) {
    const { sheet } = this.editor;
    if (proposals.length) sheet.change({ dismissed: [...sheet.edit.dismissed, ...proposals.map(({ box }) => box)] }, "rejected proposals");
  }
}

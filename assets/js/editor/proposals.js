// A model's boxes, offered until each is accepted as a label or rejected.
//
// An offer is `{ model, boxes, threshold, title, rank }`, and each of its boxes is
// `{ box, corners, confidence, name, class }`. Only the offer of the highest rank is shown.

import { request } from "../dom.js";
import { finder, iou } from "../geometry.js";
import { newLabel } from "./commands.js";
import { withRejected } from "./rejections.js";
import { shapeIou } from "./shapes.js";

export class Proposals {
  constructor(editor) {
    Object.assign(this, { editor, on: null, shown: [], ownClass: false, offers: new Map(), thresholds: new Map() });
  }

  /** Make an offer for the open image, in place of this source's last and of the chosen model's. */
  offer(source, offer) {
    this.offers.set(source, { rank: 1, title: offer.model, ...offer, source });
    this.editor.refresh();
  }

  withdraw(source) {
    if (this.offers.delete(source)) this.editor.refresh();
  }

  forget() {
    this.offers.clear();
    this.asked = null;
  }

  opened() {
    if (this.sheetKey !== this.editor.sheet.key) this.offers.clear();
    this.sheetKey = this.editor.sheet.key;
  }

  get current() {
    return [...this.offers.values()].sort((a, b) => b.rank - a.rank)[0] ?? this.chosen;
  }

  get title() {
    return this.offers.size ? this.current.title : this.editor.model;
  }

  get status() {
    return this.current?.status;
  }

  /** The offer's own, until the user moves the slider for its source. */
  get threshold() {
    return this.thresholds.get(this.current?.source) ?? this.current?.threshold;
  }

  set threshold(value) {
    this.thresholds.set(this.current?.source, value);
  }

  /** Until the user decides, they are on for images that are not done. */
  get wanted() {
    return Boolean(this.editor.run || this.offers.size) && (this.on ?? !this.editor.sheet.edit.done);
  }

  toggle() {
    this.on = !this.wanted;
    this.editor.refresh();
  }

  refresh() {
    const { sheet, run, model, review } = this.editor, asked = JSON.stringify([sheet.place, run, model]);
    const active = this.wanted && !review.item;
    if (asked !== this.asked) this.asked = this.chosen = null;
    if (active && !this.offers.size && !this.asked) this.load((this.asked = asked));
    this.shown = active ? this.unanswered(this.current.boxes.filter(({ confidence }) => confidence >= this.threshold)) : [];
  }

  /** Those that no label covers and nobody has rejected. */
  unanswered(proposals, { labels, dismissed } = this.editor.sheet.edit) {
    const byBox = new Map(labels.map((label) => [label.box, label]));
    const [near, rejected] = [finder([...byBox.keys()], 0.3), finder(dismissed, 0.9)];
    // Oriented neighbours share most of their hulls.
    const isOn = (proposal, label) =>
      proposal.corners && label.corners ? shapeIou(proposal, label) >= 0.5 : iou(proposal.box, label.box) >= 0.6;
    return proposals.filter((proposal) => !near(proposal.box, (box) => isOn(proposal, byBox.get(box))) && !rejected(proposal.box));
  }

  async load(asked) {
    const { sheet, run, model } = this.editor;
    this.chosen = { boxes: [], status: `Running ${model}…` };
    const answer = await request("editor/proposals", { ...sheet.place, run }).catch((error) => ({ boxes: [], status: error.message }));
    if (asked !== this.asked) return;
    this.chosen = { ...answer, source: run };
    this.editor.refresh();
  }

  /** A class that the dataset lacks is added, unless they are all to take the chosen one. */
  async accept(proposals) {
    const { editor } = this, { sheet } = editor, keys = new Map(), model = this.current?.model;
    const chosen = (this.ownClass && editor.currentClass) || null;
    const nameless = chosen ? [] : proposals.filter((proposal) => !proposal.class);
    for (const name of new Set(nameless.map((proposal) => proposal.name))) keys.set(name, await editor.keyFor(name));
    // A second key press may have accepted them while the server was adding a class.
    const accepted = this.unanswered(proposals, sheet.edit);
    const labels = accepted.map((proposal) => newLabel(proposal, chosen ?? proposal.class ?? keys.get(proposal.name), model));
    if (!labels.length) return;
    if (labels.length === 1) Object.assign(editor, { selected: new Set(labels), justDrawn: false });
    sheet.change({ labels: [...sheet.edit.labels, ...labels] }, "accepted proposals");
    if (sheet === editor.sheet) this.announce(accepted, []);
  }

  reject(proposals) {
    const { sheet } = this.editor;
    if (!proposals.length) return;
    sheet.change(withRejected(sheet.edit, proposals), "rejected proposals");
    this.announce([], proposals);
  }

  announce(accepted, rejected) {
    for (const tool of this.editor.tools) tool.decided?.({ accepted, rejected });
  }
}

// The open image's revisions, each of which can be looked at before it is restored.

import { button, fill, h, request } from "../dom.js";
import { edged, paintLabels } from "./painting.js";

const RETURNS = "#22e07a";
const GOES = "#ff4d6d";

/** @param {{ number: number, time: string, origin: string }} revision */
export function titleOf({ number, time, origin }) {
  return `${number} · ${new Date(time).toLocaleString([], { dateStyle: "short", timeStyle: "short" })} · ${origin}`;
}

/**
 * Give the labels of one list that the other has no equal of, in shape, class, role and attributes.
 * @template {{ box: number[], corners?: number[], class: string | null, role: string, occlusion?: number, truncation?: number }} T
 * @param {T[]} labels
 * @param {T[]} others
 */
export function missingFrom(labels, others) {
  /** @param {T} label */
  const identity = (label) => JSON.stringify([label.corners ?? label.box, label.class, label.role, label.occlusion, label.truncation]);
  const known = new Set(others.map(identity));
  return labels.filter((label) => !known.has(identity(label)));
}

/**
 * Say what else than labels would change, in whole sentences.
 * @typedef {{ done: boolean, finished?: number[][] }} Progress
 * @param {Progress} then
 * @param {Progress} now
 */
export function otherChanges(then, now) {
  const sentences = [];
  if (then.done !== now.done) sentences.push(then.done ? "The image becomes done." : "The image is no longer done.");
  if (String(then.finished ?? []) !== String(now.finished ?? [])) sentences.push("Its finished regions change.");
  return sentences.join(" ");
}

export class History {
  /** @param {any} editor */
  constructor(editor) {
    this.editor = editor;
    /** @type {{ number: number, edit: any, over: any, returning: any[], going: any[] } | null} */
    this.preview = null;
    this.list = h(".revisions");
    this.element = h("details", { ontoggle: () => this.refresh() }, h("summary", {}, "History"), this.list);
  }

  /** The revision on the stage. Any change, or another image, ends it. */
  get previewed() {
    return this.preview?.over === this.editor.sheet.edit ? this.preview : null;
  }

  async refresh() {
    const { sheet } = this.editor;
    const state = `${sheet.key} ${sheet.base}`;
    if (!this.element.open || !sheet.isSaved || this.listed === state) return;
    const revisions = await request("editor/history", sheet.place).catch(() => null);
    if (!revisions || sheet !== this.editor.sheet) return;
    this.listed = state;
    /** @type {(number: number, text: string) => HTMLElement} */
    const row = (number, text) =>
      button(text, () => this.editor.attempt(() => this.show(number)), { className: "link", "data-key": `revision ${number}` });
    fill(this.list, revisions.map((each) => row(each.number, titleOf(each))), row(0, "The original"));
  }

  /** @param {number} number */
  async show(number) {
    const { editor } = this;
    const { sheet } = editor;
    this.asked = number;
    const edit = await request("editor/revision", { ...sheet.place, number });
    if (sheet !== editor.sheet || number !== this.asked) return;
    const returning = missingFrom(edit.labels, editor.labels);
    this.preview = { number, edit, over: sheet.edit, returning, going: missingFrom(editor.labels, edit.labels) };
    editor.select([]);
  }

  /** Give whether there was a preview to close. */
  close() {
    const was = Boolean(this.previewed);
    this.preview = null;
    if (was) this.editor.refresh();
    return was;
  }

  banner() {
    const preview = this.previewed;
    if (!preview) return null;
    const { number, edit, returning, going } = preview;
    const restore = () => {
      this.close();
      this.editor.sheet.change(edit, `restored ${number || "the original"}`);
    };
    return h(".banner", { role: "status" },
      h("span", {}, h("b", {}, number ? `Revision ${number}. ` : "The original. "),
        `Restoring it brings back ${returning.length} (green) and takes away ${going.length} (red). `, otherChanges(edit, preview.over)),
      h(".group", {}, button("Restore", restore, { className: "primary" }), button("Close (Esc)", () => this.close())));
  }

  /** @param {any} pen */
  paint(pen) {
    if (!this.preview) return;
    paintLabels(pen, this.editor, this.preview.edit.labels);
    for (const label of this.preview.going) edged(pen, label, { colour: GOES, width: 2, dashed: true });
    for (const label of this.preview.returning) edged(pen, label, { colour: RETURNS, width: 2 });
  }
}

// Every change that the editor can make to the labels. Each is one revision and one step to undo.

import { request } from "../dom.js";

/** Oriented corners and a mask's area describe the old box, so they go with it. */
export function reshaped({ corners, area, ...label }, box) {
  return { ...label, box };
}

/** Moved by a step, but no further out of the image than it already is. */
export function shifted(label, [x, y], { width, height }) {
  const { box } = label, within = (step, start, room) => Math.min(Math.max(step, Math.min(-start, 0)), Math.max(room, 0));
  const step = [within(x, box[0], width - box[2]), within(y, box[1], height - box[3])];
  return reshaped(label, box.map((side, i) => side + step[i % 2]));
}

export function newLabel({ box, corners }, key, proposedBy = "") {
  // Nobody has judged the occlusion of a model's box, so it starts as unknown.
  const judged = proposedBy ? -1 : 0;
  return { box, ...(corners && { corners }), class: key, role: key === null ? "region" : "object", occlusion: judged, truncation: judged, proposed_by: proposedBy };
}

export class Commands {
  constructor(editor) {
    this.editor = editor;
  }

  /** Add a `{ box, corners }` of the chosen class, and give the label. */
  add(shape, proposedBy = "") {
    const { editor } = this;
    if (editor.currentClass === undefined) return editor.complain("Add a class first: type its name on the right.");
    const label = newLabel(shape, editor.currentClass, proposedBy);
    editor.selected = new Set([label]);
    editor.sheet.change({ labels: [...editor.labels, label] });
    return label;
  }

  /** Give a label another `{ box, corners }`, and give the new label. */
  reshape(label, { box, corners }) {
    const changed = { ...reshaped(label, box), ...(corners && { corners }) };
    this.editor.selected = new Set([label]);
    this.update(() => changed);
    return changed;
  }

  addAtCentre() {
    const [x, y, half] = [this.editor.stage.x, this.editor.stage.y, Math.max(3, 20 / this.editor.stage.zoom)].map(Math.round);
    this.add({ box: [x - half, y - half, x + half, y + half] });
  }

  /** Apply a function to the selected labels, which stay selected. */
  update(change) {
    const { editor } = this, changed = new Map(editor.selectedLabels.map((label) => [label, change(label)]));
    if (!changed.size) return;
    editor.selected = new Set(changed.values());
    editor.sheet.change({ labels: editor.labels.map((label) => changed.get(label) ?? label) });
  }

  /** Delete the selected labels, and reject the selected proposals. */
  remove() {
    const { labels, selected, sheet, selectedProposals } = this.editor;
    if (!selected.size) return;
    const dismissed = [...sheet.edit.dismissed, ...selectedProposals.map((proposal) => proposal.box)];
    sheet.change({ labels: labels.filter((label) => !selected.has(label)), dismissed });
    if (selectedProposals.length) this.editor.proposals.announce([], selectedProposals);
  }

  nudge(step, resize) {
    const grown = ({ box }) => [box[0], box[1], Math.max(box[2] + step[0], box[0] + 1), Math.max(box[3] + step[1], box[1] + 1)];
    this.update((label) => (resize ? reshaped(label, grown(label)) : shifted(label, step, this.editor.stage.picture)));
  }

  /** For the selection, and for boxes drawn from now on. The key null means an ignored region. */
  setClass(key) {
    if (key === undefined) return;
    this.editor.currentClass = key;
    const roleOf = (label) => (key === null ? "region" : label.class === null ? "object" : label.role);
    this.update((label) => ({ ...label, class: key, role: roleOf(label) }));
    this.editor.refresh();
  }

  stepClass(step) {
    const keys = this.editor.classes.map((each) => each.key);
    this.setClass(keys.at((keys.indexOf(this.editor.currentClass) + step) % keys.length));
  }

  set(name, value) {
    this.update((label) => ({ ...label, [name]: value }));
  }

  cycle(name, levels) {
    const first = this.editor.selectedLabels[0];
    if (first) this.set(name, (Math.max(first[name], 0) + 1) % levels);
  }

  setDone(done) {
    if (this.editor.sheet.edit.done !== done) this.editor.sheet.change({ done });
  }

  /** Add a class, or rename one. Gives its key. */
  async nameClass(name, key = null) {
    const answer = await request("editor/class", { source: this.editor.source, key }, { name });
    this.editor.classes = answer.classes;
    this.editor.refresh();
    return answer.key;
  }

  async restore(number) {
    const { sheet } = this.editor;
    sheet.change(await request("editor/revision", { ...sheet.place, number }), `restored ${number || "the original"}`);
  }
}

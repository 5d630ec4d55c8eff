// Every change that the editor can make to the labels. Each is one revision and one step to undo.

import { withRejected } from "./rejections.js";
import { grown, hullOf, moved, placed, pointsOf, turned } from "./shapes.js";

const PASTE_OFFSET = 12;

/** The label with another `{ box, corners }`. A mask's area describes the old box, so it goes. */
export function reshaped({ corners, area, ...label }, shape) {
  return { ...label, box: shape.box, ...(shape.corners && { corners: shape.corners }) };
}

export function newLabel({ box, corners }, key, proposedBy = "") {
  // Nobody has judged the occlusion of a model's box, so it starts as unknown.
  const judged = proposedBy ? -1 : 0;
  return { box, ...(corners && { corners }), class: key, role: key === null ? "region" : "object", occlusion: judged, truncation: judged, proposed_by: proposedBy };
}

export class Commands {
  constructor(editor) {
    this.editor = editor;
    this.copied = [];
  }

  /** Add a `{ box, corners }` of the chosen class, and give the label. */
  add(shape, proposedBy = "") {
    const { editor } = this;
    if (editor.currentClass === undefined) return editor.complain("Add a class first: type its name on the right.");
    return this.append([newLabel(shape, editor.currentClass, proposedBy)])[0];
  }

  append(labels) {
    const { editor } = this;
    Object.assign(editor, { selected: new Set(labels), justDrawn: true });
    editor.sheet.change({ labels: [...editor.labels, ...labels] });
    return labels;
  }

  /** Give a label another `{ box, corners }`, and give the new label. */
  reshape(label, shape) {
    const changed = reshaped(label, shape);
    this.editor.selected = new Set([label]);
    this.update(() => changed);
    return changed;
  }

  addAtCentre() {
    const { stage, gestures } = this.editor;
    const [x, y, half] = [stage.x, stage.y, Math.max(3, 20 / stage.zoom)].map(Math.round);
    const shape = { box: [...gestures.within([x - half, y - half]), ...gestures.within([x + half, y + half])] };
    this.add(gestures.drawing.active ? turned(shape, 0) : shape);
  }

  /** Apply a function to the selected labels, which stay selected. */
  update(change) {
    const { editor } = this, changed = new Map(editor.selectedLabels.map((label, i) => [label, change(label, i)]));
    if ([...changed].every(([before, after]) => JSON.stringify(before) === JSON.stringify(after))) return editor.stage.redraw();
    editor.selected = new Set(changed.values());
    editor.sheet.change({ labels: editor.labels.map((label) => changed.get(label) ?? label) });
  }

  /** Delete the selected labels, and reject the selected proposals. */
  remove() {
    const { labels, selected, sheet, selectedProposals } = this.editor;
    if (!selected.size) return;
    sheet.change({ labels: labels.filter((label) => !selected.has(label)), ...withRejected(sheet.edit, selectedProposals) });
    if (selectedProposals.length) this.editor.proposals.announce([], selectedProposals);
  }

  nudge(step) {
    const shapes = moved(this.editor.selectedLabels, step, this.editor.stage.picture);
    this.update((label, i) => reshaped(label, shapes[i]));
  }

  grow(step) {
    this.update((label) => reshaped(label, grown(label, step, this.editor.stage.picture)));
  }

  turn(degrees) {
    this.update((label) => (label.role === "region" ? label : reshaped(label, turned(label, degrees))));
  }

  copy() {
    const labels = this.editor.selectedLabels;
    if (labels.length) this.copied = labels.map(({ track_id, merged, ...label }) => label);
  }

  /** Under the pointer. Without one, where they were, or beside that if they are still there. */
  paste() {
    const { stage, gestures, labels, classes } = this.editor;
    const copied = this.copied.filter((label) => label.class === null || classes.some(({ key }) => key === label.class));
    if (!copied.length) return;
    const hull = hullOf(copied.flatMap(pointsOf)), centre = [(hull[0] + hull[2]) / 2, (hull[1] + hull[3]) / 2];
    const offset = labels.some(({ box }) => String(box) === String(copied[0].box)) ? Math.ceil(PASTE_OFFSET / stage.zoom) : 0;
    const to = gestures.within(gestures.pointer ?? centre.map((value) => value + offset));
    const shapes = placed(copied, to.map((value, axis) => Math.round(value - centre[axis])), stage.picture);
    this.append(copied.map((label, i) => reshaped(label, shapes[i])));
  }

  /** For boxes drawn from now on, and for those that the user has selected. The key null means an ignored region. */
  setClass(key) {
    const { editor } = this;
    if (key === undefined) return;
    editor.currentClass = key;
    if (editor.justDrawn) editor.select([]);
    const roleOf = (label) => (key === null ? "region" : label.class === null ? "object" : label.role);
    const shapeOf = (label) => (key === null ? reshaped(label, { box: label.box }) : label);
    this.update((label) => ({ ...shapeOf(label), class: key, role: roleOf(label) }));
    editor.refresh();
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
}

// What the mouse does on the editor's stage, and what is drawn there.

import { between, contains, overlaps, smallestAt } from "../geometry.js";
import { reshaped, shifted } from "./commands.js";

const REACH = 6;
const LEAST_SIDE = 2;
/** Which sides each handle moves, as indices into a box: its x side and its y side. */
const HANDLES = [[0, 1], [2, 1], [2, 3], [0, 3], [null, 1], [2, null], [null, 3], [0, null]];
const CURSORS = ["nwse", "nesw", "nwse", "nesw", "ns", "ew", "ns", "ew"];
export const OCCLUSIONS = ["none", "partial", "heavy"];

const placeOf = (box, [x, y]) => [x === null ? (box[0] + box[2]) / 2 : box[x], y === null ? (box[1] + box[3]) / 2 : box[y]];

export class Gestures {
  constructor(editor) {
    Object.assign(this, { editor, preview: new Map(), band: null });
  }

  get reach() {
    return REACH / this.editor.stage.zoom;
  }

  wantsArrows() {
    return this.editor.selectedLabels.length > 0;
  }

  /** Handles would cover a box that is only a few pixels on the screen, so it has none. */
  get handled() {
    const [only, second] = this.editor.selectedLabels;
    return only && !second && Math.max(only.box[2] - only.box[0], only.box[3] - only.box[1]) > 3 * this.reach ? only : null;
  }

  handleAt(point) {
    const label = this.handled;
    return label ? HANDLES.findIndex((handle) => contains([...placeOf(label.box, handle), ...placeOf(label.box, handle)], point, this.reach * 0.8)) : -1;
  }

  /** A region is picked by its border, so that objects can be drawn inside it. */
  thingAt(point) {
    const { labels, proposals } = this.editor;
    const pickable = labels.filter((label) => label.role !== "region" || !contains(label.box, point, -this.reach));
    return smallestAt([...pickable, ...proposals.shown], point, this.reach / 2);
  }

  describe(point) {
    const told = this.editor.mode?.describe?.(point);
    if (told) return told;
    const [handle, thing] = [this.handleAt(point), this.thingAt(point)];
    if (handle >= 0) return { cursor: `${CURSORS[handle]}-resize` };
    if (!thing) return { cursor: "crosshair" };
    if (!thing.role) return { text: `Proposal: ${thing.name} ${thing.confidence.toFixed(2)}`, cursor: "pointer" };
    const facts = [this.editor.nameOf(thing), thing.occlusion > 0 && `${OCCLUSIONS[thing.occlusion]} occlusion`,
      thing.truncation > 0 && "truncated", thing.proposed_by && `from ${thing.proposed_by}`];
    return { text: facts.filter(Boolean).join(" · "), cursor: "move" };
  }

  click(point, pane, event) {
    const { mode } = this.editor;
    const used = mode?.click ? mode.click(point, event) : false;
    if (used !== false) return this.editor.attempt(() => used);
    const [thing, { selected }] = [this.thingAt(point), this.editor];
    const others = event.shiftKey ? [...selected].filter((each) => each !== thing) : [];
    this.editor.select(thing && !(event.shiftKey && selected.has(thing)) ? [...others, thing] : others);
  }

  grab(start, event) {
    const [handle, thing] = [this.handleAt(start), this.thingAt(start)];
    if (this.editor.spaceHeld) return null;
    const drag = this.editor.mode?.grab?.(start, event);
    if (drag) return drag;
    if (event.shiftKey) return this.banding(start, (band) => this.selectWithin(band));
    const drawsAnyway = event.ctrlKey || event.metaKey;
    if (handle >= 0 && !drawsAnyway) return this.resizing(this.handled, HANDLES[handle]);
    if (thing?.role && !drawsAnyway) return this.moving(thing, start);
    return this.banding(start, (band) => Math.min(band[2] - band[0], band[3] - band[1]) >= LEAST_SIDE && this.editor.commands.add({ box: band }));
  }

  /** On a whole pixel of the image. */
  snapped([x, y]) {
    const { width, height } = this.editor.stage.picture;
    return [Math.min(Math.max(Math.round(x), 0), width), Math.min(Math.max(Math.round(y), 0), height)];
  }

  selectWithin(band) {
    const { labels, proposals, selected } = this.editor;
    this.editor.select([...selected, ...[...labels, ...proposals.shown].filter((thing) => thing.role !== "region" && overlaps(thing.box, band))]);
  }

  banding(start, finish) {
    return {
      move: (point) => {
        this.band = between(this.snapped(start), this.snapped(point));
        this.editor.stage.redraw();
      },
      drop: () => {
        const band = this.band;
        this.band = null;
        finish(band);
        this.editor.stage.redraw();
      },
    };
  }

  resizing(label, [x, y]) {
    return this.previewing((point) => {
      const [box, to] = [[...label.box], this.snapped(point)];
      if (x !== null) box[x] = to[0];
      if (y !== null) box[y] = to[1];
      const [left, top, right, bottom] = between(box.slice(0, 2), box.slice(2));
      return [[label, reshaped(label, [left, top, Math.max(right, left + 1), Math.max(bottom, top + 1)])]];
    });
  }

  moving(label, start) {
    const { editor } = this;
    return this.previewing((point) => {
      if (!editor.selected.has(label)) editor.select([label]);
      const step = point.map((value, axis) => Math.round(value - start[axis]));
      return editor.selectedLabels.map((each) => [each, shifted(each, step, editor.stage.picture)]);
    });
  }

  /** A drag only changes what is drawn. Dropping makes it one edit, and one step to undo. */
  previewing(changesAt) {
    return {
      move: (point) => {
        this.preview = new Map(changesAt(point));
        this.editor.stage.redraw();
      },
      drop: () => {
        const changes = this.preview;
        this.preview = new Map();
        this.editor.commands.update((label) => changes.get(label) ?? label);
      },
    };
  }

  paint(pen) {
    const { editor, preview } = this, wash = (thing) => (editor.selected.has(thing) ? "#ffffff30" : null);
    for (const tool of editor.tools) tool.paint?.(pen);
    for (const proposal of editor.proposals.shown) {
      pen.box(proposal.box, { colour: "#ffffff", dashed: true, wash: wash(proposal), tag: `${proposal.name}? ${proposal.confidence.toFixed(2)}` });
    }
    for (const label of editor.labels) {
      const selected = editor.selected.has(label), shade = label.role === "region" ? "#0f172a77" : wash(label);
      pen.box((preview.get(label) ?? label).box, { colour: editor.colourOf(label.class), width: selected ? 2.4 : undefined, wash: shade, tag: editor.nameOf(label) });
    }
    const handled = this.handled;
    for (const handle of handled ? HANDLES : []) pen.dot(placeOf((preview.get(handled) ?? handled).box, handle), "#ffffff");
    if (editor.review.item) pen.box(editor.review.item.box, { colour: "#ffffff", width: 2.5, dashed: true, tag: `${editor.review.item.name}?` });
    if (this.band) pen.box(this.band, { colour: "#ffffff" });
  }
}

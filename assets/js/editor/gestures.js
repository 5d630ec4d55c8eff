// What the mouse does on the editor's stage.

import { between, contains, overlaps } from "../geometry.js";
import { reshaped } from "./commands.js";
import { OrientedDrawing } from "./drawing.js";
import { edged, paintHandles, paintLabels, paintProposals } from "./painting.js";
import { bearing, distance, frameOf, HANDLES, moved, placeOf, resized, shapeAt, shapeIou, sidesOf, turned } from "./shapes.js";

const REACH = 6;
const LEAST_SIDE = 2;
const TURNER_LENGTH = 20;
/** By the handle's direction from the centre, in eighths of a turn. */
const CURSORS = ["ew", "nwse", "ns", "nesw"];
export const OCCLUSIONS = ["none", "partial", "heavy"];

export class Gestures {
  constructor(editor) {
    Object.assign(this, { editor, preview: new Map(), band: null, pointer: null, drawing: new OrientedDrawing(editor) });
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
    return only && !second && Math.max(...sidesOf(only)) > 3 * this.reach ? only : null;
  }

  handleAt(point) {
    const label = this.handled, away = (handle) => distance(placeOf(label, handle), point);
    return label && HANDLES.filter((handle) => away(handle) <= this.reach).sort((a, b) => away(a) - away(b))[0];
  }

  /** The handle that turns a box stands off one of its ends, where neighbours seldom are. */
  turnerOf(label) {
    if (!label || label.role === "region" || !(label.corners || this.editor.oriented)) return null;
    const sides = sidesOf(label), long = sides[0] >= sides[1] ? 0 : 1;
    const along = (length) => placeOf(label, long ? [0, length] : [length, 0]);
    return { foot: along(1), knob: along(1 + (2 * TURNER_LENGTH) / this.editor.stage.zoom / sides[long]) };
  }

  isOnTurner(point) {
    const turner = this.turnerOf(this.handled);
    return Boolean(turner) && distance(turner.knob, point) <= this.reach;
  }

  /** A region is picked by its border, so that objects can be drawn inside it. */
  thingAt(point) {
    const { labels, proposals } = this.editor;
    const pickable = labels.filter((label) => label.role !== "region" || !contains(label.box, point, -this.reach));
    return shapeAt([...pickable, ...proposals.shown], point, this.reach / 2);
  }

  describe(point) {
    this.pointer = point;
    if (this.editor.history.previewed) return {};
    const told = this.editor.mode?.describe?.(point);
    if (told) return told;
    if (this.drawing.points.length) {
      this.editor.stage.redraw();
      return { text: this.drawing.points[1] ? "Click the opposite side" : "Click the side's other end", cursor: "crosshair" };
    }
    const [handle, thing] = [this.handleAt(point), this.thingAt(point)];
    if (this.isOnTurner(point)) return { text: "Turn (Q, E)", cursor: "grab" };
    if (handle) return { cursor: `${this.cursorOf(handle)}-resize` };
    if (!thing) return { cursor: "crosshair" };
    if (!thing.role) return { text: `Proposal: ${thing.name} ${thing.confidence.toFixed(2)}`, cursor: "pointer" };
    const facts = [this.editor.nameOf(thing), thing.occlusion > 0 && `${OCCLUSIONS[thing.occlusion]} occlusion`,
      thing.truncation > 0 && "truncated", thing.proposed_by && `from ${thing.proposed_by}`];
    return { text: facts.filter(Boolean).join(" · "), cursor: "move" };
  }

  cursorOf(handle) {
    const tilt = bearing([0, 0], frameOf(this.handled).axes[0]);
    return CURSORS.at(Math.round((tilt + bearing([0, 0], handle)) / 45) % 4);
  }

  click(point, pane, event) {
    const { editor, drawing } = this, { mode, selected } = editor;
    if (editor.history.previewed || editor.spaceHeld) return;
    const used = mode?.click ? mode.click(point, event) : false;
    if (used !== false) return editor.attempt(() => used);
    const thing = this.thingAt(point);
    if (drawing.active && !mode && (drawing.points.length || this.startsBox(point, thing, event))) {
      editor.select([]);
      return drawing.click(this.within(point));
    }
    const others = event.shiftKey ? [...selected].filter((each) => each !== thing) : [];
    editor.select(thing && !(event.shiftKey && selected.has(thing)) ? [...others, thing] : others);
  }

  /** A click on the ground first clears what the user has selected. */
  startsBox(point, thing, event) {
    const { selected, justDrawn } = this.editor;
    if (event.ctrlKey || event.metaKey) return true;
    return !thing && !event.shiftKey && !this.isOnTurner(point) && (justDrawn || !selected.size);
  }

  grab(start, event) {
    const { editor, drawing } = this;
    if (editor.spaceHeld || editor.history.previewed) return null;
    const drag = editor.mode?.grab?.(start, event);
    if (drag) return drag;
    if (event.shiftKey) return this.banding(start, (band) => this.selectWithin(band));
    const drawsAnyway = event.ctrlKey || event.metaKey || drawing.points.length;
    const change = !drawsAnyway && this.changing(start);
    if (change) return change;
    if (drawing.active) return drawing.drag(this.within(start));
    return this.banding(start, (band) => Math.min(band[2] - band[0], band[3] - band[1]) >= LEAST_SIDE && editor.commands.add({ box: band }));
  }

  changing(start) {
    const [handle, thing] = [this.handleAt(start), this.thingAt(start)];
    if (this.isOnTurner(start)) return this.turning(this.handled, start);
    if (handle) return this.resizing(this.handled, handle);
    return thing?.role && this.moving(thing, start);
  }

  within([x, y]) {
    const { width, height } = this.editor.stage.picture;
    return [Math.min(Math.max(x, 0), width), Math.min(Math.max(y, 0), height)];
  }

  /** On a whole pixel of the image. */
  snapped(point) {
    return this.within(point).map(Math.round);
  }

  selectWithin(band) {
    const { labels, proposals, selected } = this.editor;
    const touched = (thing) => overlaps(thing.box, band) && (!thing.corners || shapeIou(thing, { box: band }) > 0);
    this.editor.select([...selected, ...[...labels, ...proposals.shown].filter((thing) => thing.role !== "region" && touched(thing))]);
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

  resizing(label, handle) {
    return this.previewing((point) => [[label, resized(label, handle, label.corners ? this.within(point) : this.snapped(point))]]);
  }

  turning(label, start) {
    const { centre } = frameOf(label);
    return this.previewing((point) => [[label, turned(label, bearing(centre, point) - bearing(centre, start))]]);
  }

  moving(label, start) {
    const { editor } = this;
    return this.previewing((point) => {
      if (!editor.selected.has(label) || editor.justDrawn) editor.select([label]);
      const step = point.map((value, axis) => Math.round(value - start[axis])), labels = editor.selectedLabels;
      return moved(labels, step, editor.stage.picture).map((shape, i) => [labels[i], shape]);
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
        this.editor.commands.update((label) => (changes.has(label) ? reshaped(label, changes.get(label)) : label));
      },
    };
  }

  /** The name and colour of each class in sight, for a saved picture. */
  legend() {
    const { editor } = this;
    const inSight = new Set(editor.labels.filter(({ box }) => overlaps(box, editor.stage.view)).map((label) => label.class));
    return editor.classes.filter(({ key }) => inSight.has(key)).map(({ key, name }) => [name, editor.colourOf(key)]);
  }

  paint(pen) {
    const { editor, preview, handled } = this;
    if (editor.history.previewed) return editor.history.paint(pen);
    for (const tool of editor.tools) tool.paint?.(pen);
    paintProposals(pen, editor);
    paintLabels(pen, editor, editor.labels, preview);
    editor.review.paint(pen);
    const shape = handled && reshaped(handled, preview.get(handled) ?? handled);
    if (shape) paintHandles(pen, shape, this.turnerOf(shape));
    if (this.band) edged(pen, { box: this.band });
    this.drawing.paint(pen, this.pointer && this.within(this.pointer));
  }
}

// A click becomes a box, and one key steps through the other boxes that it may have meant.

import { button, fill, h, request } from "../dom.js";
import { iou } from "../geometry.js";

/** @typedef {{ box: number[], corners?: number[] }} Shape */
/**
 * @typedef {object} Click
 * @property {any} sheet The image that was clicked on.
 * @property {number[]} point
 * @property {Shape[]} shapes
 * @property {number} position
 * @property {boolean} askedSam
 * @property {any} label What it has made so far.
 */

const SOURCE = "a click";
const SAME_BOX = 0.7;
/** In pixels of the screen. */
const SAME_PLACE = 4;
const POLL = 1000;

export class ClickTool {
  /** @param {any} editor */
  constructor(editor) {
    this.editor = editor;
    /** @type {Click | null} */
    this.last = null;
    /** @type {Set<Click>} */
    this.waiting = new Set();
    /** @type {string | null} */
    this.download = null;
    this.isFollowing = false;
    this.section = h("section");
    /** @type {import("./tools.js").Mode} */
    this.mode = { title: "Click to box", key: "w", click: (point, event) => this.click(point, event) };
    /** @type {import("./tools.js").KeyRow[]} */
    this.keys = [["J", "Another box for the last click", { j: () => this.step() }]];
  }

  /**
   * A click on a label selects it as ever, unless Ctrl is held.
   * @param {number[]} point
   * @param {PointerEvent} event
   */
  click(point, event) {
    const { editor } = this;
    const isOnLabel = editor.gestures.thingAt(point)?.role && !(event.ctrlKey || event.metaKey);
    if (isOnLabel || event.shiftKey) return false;
    // The second click of a double click comes before the first has its box.
    if ([...this.waiting].some((other) => this.isAt(other, point))) return true;
    this.last = { sheet: editor.sheet, point, shapes: [], position: 0, askedSam: false, label: null };
    return this.place(this.last);
  }

  /**
   * @param {Click} click
   * @param {number[]} point
   */
  isAt({ sheet, point: [x, y] }, point) {
    const { editor } = this;
    return sheet.key === editor.sheet.key && Math.hypot(point[0] - x, point[1] - y) * editor.stage.zoom <= SAME_PLACE;
  }

  /** @param {Click} click */
  async place(click) {
    const { editor } = this;
    const key = editor.currentClass;
    if (!(await this.ask(click, false))) return;
    if (!click.shapes.length) {
      if (click.askedSam) editor.complain("Nothing was found at that click. Drag to draw the box.");
      return;
    }
    // The user may have chosen the next class while this click was waiting.
    const chosen = editor.currentClass;
    editor.currentClass = key;
    click.label = editor.commands.add(click.shapes[0], SOURCE);
    editor.currentClass = chosen;
    editor.refresh();
  }

  async step() {
    const { editor, last } = this;
    if (!last || !this.isCurrent(last) || this.waiting.has(last)) return;
    const isAtEnd = last.position === last.shapes.length - 1;
    if (isAtEnd && !last.askedSam && !(await this.ask(last, true))) return;
    if (!this.isCurrent(last)) return;
    last.position = (last.position + 1) % last.shapes.length;
    if (last.shapes.length > 1) last.label = editor.commands.reshape(last.label, last.shapes[last.position]);
    editor.refresh();
  }

  /**
   * Whether the click's label is still there as it was made.
   * @param {Click} click
   */
  isCurrent(click) {
    return this.editor.labels.includes(click.label);
  }

  /**
   * Add the server's boxes to a click. Gives whether its image is still the open one.
   * @param {Click} click
   * @param {boolean} more
   */
  async ask(click, more) {
    const { editor } = this;
    const [x, y] = click.point;
    const isOpen = () => editor.sheet.key === click.sheet.key;
    this.waiting.add(click);
    editor.refresh();
    try {
      const answer = await request("editor/click", { ...click.sheet.place, x, y, oriented: editor.oriented, more });
      const isNew = (/** @type {Shape} */ shape) => click.shapes.every(({ box }) => iou(box, shape.box) < SAME_BOX);
      click.shapes.push(...answer.boxes.filter(isNew));
      click.askedSam = answer.sam === "asked";
      if (answer.sam === "missing") editor.attempt(() => this.followDownload());
    } catch (error) {
      if (isOpen()) throw error;
    } finally {
      this.waiting.delete(click);
      editor.refresh();
    }
    return isOpen();
  }

  /** Show SAM's download, then answer the last click if it had to go without a box. */
  async followDownload() {
    if (this.isFollowing) return;
    this.isFollowing = true;
    let state;
    try {
      while ((state = await request("editor/sam")).running) {
        this.show(`Downloading SAM 2.1 for objects that the detector does not know: ${Math.round(100 * state.share)}%`);
        await new Promise((resolve) => setTimeout(resolve, POLL));
      }
    } finally {
      this.isFollowing = false;
      this.show(state?.problem || null);
    }
    const { last } = this;
    if (!state.problem && last && !last.shapes.length && !this.waiting.has(last)) await this.place(last);
  }

  /** @param {string | null} text */
  show(text) {
    this.download = text;
    this.editor.refresh();
  }

  opened() {
    if (this.last?.sheet.key !== this.editor.sheet.key) this.last = null;
  }

  /** @param {any} pen */
  paint(pen) {
    for (const { sheet, point } of this.waiting) {
      if (sheet.key === this.editor.sheet.key) pen.dot(point, "#fde047");
    }
  }

  banner() {
    const close = !this.isFollowing && button("Close", () => this.show(null));
    return this.download ? h(".banner", { role: "status" }, this.download, close) : null;
  }

  refresh() {
    const { last } = this;
    const hasBox = last && this.isCurrent(last);
    const text = hasBox ? `Box ${last.position + 1} for this click. Press J for another.` : "Click the middle of an object.";
    this.section.hidden = this.editor.mode !== this.mode;
    fill(this.section, h("p.hint", { role: "status" }, this.waiting.size ? "Looking…" : text));
  }
}

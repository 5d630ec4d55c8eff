// Drawing an oriented box: by a drag along its axis, or by three clicks.

import { alongAxis, bySide, distance, pointsOf, sidesOf, usualAspect } from "./shapes.js";

const LEAST_SIDE = 2;

export class OrientedDrawing {
  /** @param {any} editor */
  constructor(editor) {
    this.editor = editor;
    /** @type {number[][]} The clicks so far, which mark one side. */
    this.points = [];
    /** @type {import("./shapes.js").Shape | null} */
    this.dragged = null;
  }

  /** Ignored regions are always upright. */
  get active() {
    return this.editor.oriented && this.editor.currentClass !== null;
  }

  /** Forget the clicks so far, and give whether there were any. */
  cancel() {
    this.editor.stage.redraw();
    return this.points.splice(0).length > 0;
  }

  /** @param {number[]} point */
  click(point) {
    const [first, second] = this.points;
    if (second) {
      this.cancel();
      this.add(bySide(first, second, point));
    } else if (first && distance(first, point) < LEAST_SIDE) {
      this.cancel();
    } else {
      this.points.push(point);
      this.editor.stage.redraw();
    }
  }

  /**
   * A drag gives no width, so the box is as slim as the last ones of its class.
   * @param {number[]} start
   */
  drag(start) {
    const { editor } = this;
    const peers = editor.labels.filter((label) => label.class === editor.currentClass);
    this.aspect = usualAspect(peers, this.aspect);
    const { aspect } = this;
    let end = start;
    return {
      /** @param {number[]} point */
      move: (point) => {
        end = editor.gestures.within(point);
        if (!this.points.length) this.dragged = alongAxis(start, end, Math.max(aspect * distance(start, end), LEAST_SIDE));
        editor.stage.redraw();
      },
      drop: () => {
        const shape = this.dragged;
        this.dragged = null;
        // A hand that is still moving turns the second or third click into a drag.
        if (shape) this.add(shape);
        else this.click(end);
        editor.stage.redraw();
      },
    };
  }

  /** @param {import("./shapes.js").Shape} shape */
  add(shape) {
    if (Math.min(...sidesOf(shape)) >= LEAST_SIDE - 0.1) this.editor.commands.add(shape);
  }

  /**
   * @param {any} pen
   * @param {number[] | null} pointer
   */
  paint(pen, pointer) {
    const [first, second] = this.points;
    const shape = this.dragged ?? (second && pointer && bySide(first, second, pointer));
    if (shape) pen.line([...pointsOf(shape), pointsOf(shape)[0]], "#ffffff");
    else if (first) pen.line([first, second ?? pointer ?? first], "#ffffff");
    for (const point of this.points) pen.dot(point, "#ffffff");
  }
}

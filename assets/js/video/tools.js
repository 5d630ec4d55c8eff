// Drawing a counting line or a known length on a frame. Both are kept in the address, by video.

import { navigate } from "../address.js";
import { button, fill, h } from "../dom.js";

/** @typedef {{ name: string, lines: { ends: number[] }[], metresPerPixel: number | null }} Scene */

const TOOLS = {
  line: { title: "Draw a line", hint: "Drag across the road." },
  length: { title: "Draw a length", hint: "Drag along something whose length you know." },
};

export class GroundTools {
  /** @param {() => void} changed Called when a tool is taken up, or the sketch changes. */
  constructor(changed) {
    this.changed = changed;
    this.element = h(".group");
    /** @type {Scene} */
    this.scene = { name: "", lines: [], metresPerPixel: null };
    /** @type {string | null} */
    this.tool = null;
    /** The ends of what is being drawn, on the ground. @type {number[][] | null} */
    this.sketch = null;
  }

  /** @param {Scene} scene */
  show(scene) {
    this.scene = scene;
    this.choose(null);
  }

  /** @param {string | null} tool */
  choose(tool) {
    this.tool = tool;
    this.sketch = null;
    const buttons = Object.entries(TOOLS).map(([name, { title }]) =>
      button(title, () => this.choose(name === tool ? null : name), { "aria-pressed": name === tool, "data-key": name }));
    const removers = this.scene.lines.map((line, i) =>
      button(`Line ${i + 1} ×`, () => this.setLines(this.lines.toSpliced(i, 1)), { "aria-label": `Remove line ${i + 1}` }));
    const scale = numberField("Metres per pixel", this.scene.metresPerPixel, (metres) => this.setScale(metres));
    fill(this.element, buttons[0], removers, buttons[1], scale, tool && h("span.hint", {}, TOOLS[tool].hint));
    this.changed();
  }

  /**
   * Take a drag over, if a tool is in hand.
   * @param {number[]} start
   * @param {(point: number[]) => number[]} toGround
   */
  grab(start, toGround) {
    if (!this.tool) return null;
    const ends = [toGround(start), toGround(start)];
    const move = (/** @type {number[]} */ point) => {
      ends[1] = toGround(point);
      this.sketch = ends;
      this.changed();
    };
    return { move, drop: () => this.finish(ends) };
  }

  /** @param {number[][]} ends */
  finish([start, end]) {
    const pixels = Math.hypot(end[0] - start[0], end[1] - start[1]);
    if (pixels < 2) {
      this.choose(this.tool);
    } else if (this.tool === "line") {
      this.setLines([...this.lines, [...start, ...end].map((value) => Number(value.toFixed(1)))]);
    } else {
      const field = numberField("Its length in metres", null, (metres) => metres && this.setScale(metres / pixels));
      fill(this.element, field, button("Cancel", () => this.choose(null)));
      field.querySelector("input").focus();
    }
  }

  get lines() {
    return this.scene.lines.map((line) => line.ends);
  }

  /** @param {number[][]} lines */
  setLines(lines) {
    // The next line may be drawn before the server has answered for this one.
    this.scene = { ...this.scene, lines: lines.map((ends) => ({ ends })) };
    navigate({ [`option.lines.${this.scene.name}`]: lines.join(";") });
  }

  /** @param {number | null} metresPerPixel */
  setScale(metresPerPixel) {
    navigate({ [`option.metres.${this.scene.name}`]: metresPerPixel ? String(Number(metresPerPixel.toPrecision(5))) : null });
  }
}

/**
 * A field for a number above 0. An empty one gives null.
 * @param {string} title
 * @param {number | null} value
 * @param {(value: number | null) => unknown} chosen
 */
function numberField(title, value, chosen) {
  const onchange = () => input.reportValidity() && chosen(input.valueAsNumber || null);
  const input = h("input", { type: "number", min: 0.00001, step: "any", value: value ?? "", onchange });
  return h("label.slider", {}, title, input);
}

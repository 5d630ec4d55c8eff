// The Detect screen: the viewer, with its counts, areas to count in and an object to take the scale from.

import { AreaTool } from "./area_tool.js";
import { showCounts } from "./counts.js";
import { button, fill, h } from "./dom.js";
import { countBy } from "./marks.js";
import { Viewer, mount as mountViewer } from "./viewer.js";

const DRAWING = "Click each corner, then the first again. Backspace takes one back, and Esc gives up.";
const MEASURING = "Drag from one end of an object to the other.";

/**
 * @param {HTMLElement} root
 * @param {(name: string, data?: object) => void} trigger
 */
export function mount(root, trigger) {
  return mountViewer(root, trigger, DetectViewer);
}

class DetectViewer extends Viewer {
  /** @param {(name: string, data?: object) => void} send */
  constructor(send) {
    super(send);
    this.areas = new AreaTool(this.stage, () => this.showTools());
    /** The classes whose size the model knows. @type {string[]} */
    this.measurable = [];
    this.measuring = false;
    /** The line along an object. @type {number[][] | null} */
    this.measured = null;
    this.tools = h(".group");
    this.prompt = h(".prompt", { role: "status" });
    this.counts = h("aside.counts", { "aria-label": "Counts" });
    /** @type {any} */
    this.scene = null;
    this.modes.replaceWith(this.tools);
    this.stage.element.append(this.prompt);
    this.element.append(this.counts, this.areas.element);
  }

  /**
   * @param {any} scene
   * @param {HTMLElement} root
   */
  show(scene, root) {
    if (scene.areas.option !== this.areas.option || !scene.measurable.length) this.measuring = false;
    this.measurable = scene.measurable;
    this.areas.show(scene.areas);
    super.show(scene, root);
  }

  refresh() {
    super.refresh();
    this.areas.count(this.marks?.[0] ?? [], this.classes ?? []);
    this.showTools();
  }

  /** @param {any[][]} panes */
  showLegend([marks]) {
    const counts = [...countBy(marks, "label")].map(([name, count]) =>
      ({ name, count, colour: this.classColour(name), isShown: !this.hidden?.has(`label ${name}`) }));
    const [{ side, title }] = this.scene.models;
    const download = this.scene.saves && button("Download", () => this.send("save", { address: this.address, side, title }), { className: "primary", "data-key": "save" });
    showCounts(this.counts, counts, (name) => this.toggle(`label ${name}`), download);
    fill(this.legendRow, this.notes());
  }

  /** @param {"area" | "measure" | null} tool */
  choose(tool) {
    this.measuring = tool === "measure";
    this.measured = null;
    this.areas.setDrawing(tool === "area");
    this.stage.element.focus({ preventScroll: true });
  }

  showTools() {
    const drawing = Boolean(this.areas.draft);
    fill(this.tools,
      button("Draw an area", () => this.choose(drawing ? null : "area"), { "aria-pressed": drawing, "data-key": "area" }),
      this.measurable.length > 0 &&
        button("Scale from an object", () => this.choose(this.measuring ? null : "measure"), { "aria-pressed": this.measuring, "data-key": "measure" }));
    const measuring = this.measuring && (this.measured ? this.question(this.measured) : MEASURING);
    fill(this.prompt, this.areas.problem || (drawing && DRAWING) || measuring);
    this.stage.redraw();
  }

  /** @param {number[][]} line */
  question([start, end]) {
    const length = Math.hypot(end[0] - start[0], end[1] - start[1]);
    const options = this.measurable.map((name) => h("option", { value: name, selected: name === "car" }, name));
    const select = h("select", { "aria-label": "What it is", onkeydown: (event) => event.stopPropagation() }, options);
    const answer = () => {
      this.send("measure", { address: this.address, name: select.value, length });
      this.choose(null);
    };
    return [`${Math.round(length)} pixels long. It is:`, select, button("Set the scale", answer, { className: "primary" })];
  }

  /** @param {number[]} start */
  grab(start) {
    if (!this.measuring) return null;
    /** @param {number[]} point */
    const move = (point) => {
      this.measured = [start, point];
      this.stage.redraw();
    };
    return { move, drop: () => this.showTools() };
  }

  /** @param {number[]} point */
  click(point) {
    this.areas.click(point);
  }

  /**
   * @param {number[]} point
   * @param {number} pane
   */
  describe(point, pane) {
    const usual = super.describe(point, pane);
    if (!this.areas.draft && !this.measuring) return usual;
    this.areas.pointer = point;
    this.stage.redraw();
    return { text: "", cursor: "crosshair" };
  }

  /** @param {string} key */
  stageKey(key) {
    if (key !== "Escape" || !this.measuring) return this.areas.key(key) || super.stageKey(key);
    this.choose(null);
    return true;
  }

  /**
   * @param {any} pen
   * @param {number} pane
   */
  paint(pen, pane) {
    super.paint(pen, pane);
    this.areas.paint(pen);
    if (this.measuring && this.measured) pen.line(this.measured, "#ffffff");
  }
}

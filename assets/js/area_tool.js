// Areas on Detect: drawing them, and the table of what they hold. They are kept in the address.

import { addressWith, navigate } from "./address.js";
import { button, fill, h } from "./dom.js";
import { holds } from "./ground.js";

/**
 * @typedef {object} Area
 * @property {string} name
 * @property {number[][]} corners As they were clicked.
 * @property {number[][][]} rings The ground that they enclose.
 * @property {number | null} hectaresSeen
 * @property {number} shareSeen
 */
/** @typedef {{ box: number[], label: string }} Mark */

const COLOUR = "#fde047";
const CLOSES_WITHIN = 8;
const WHOLLY_SEEN = 0.995;
/** A server takes no longer request. */
const LONGEST_ADDRESS = 30000;

/** @param {number} value */
const rounded = (value) => value.toLocaleString("en", { maximumSignificantDigits: 4 });

export class AreaTool {
  /**
   * @param {any} stage
   * @param {() => void} changed Called when drawing starts, goes on or ends.
   */
  constructor(stage, changed) {
    this.stage = stage;
    this.changed = changed;
    this.element = h(".areas");
    this.option = "";
    /** @type {Area[]} */
    this.areas = [];
    /** What the address holds, which may be a step ahead of `areas`. @type {{ name: string, corners: number[][] }[]} */
    this.kept = [];
    /** @type {Mark[][]} */
    this.held = [];
    /** The corners so far, while an area is being drawn. @type {number[][] | null} */
    this.draft = null;
    /** @type {number[] | null} */
    this.pointer = null;
    this.problem = "";
  }

  /** @param {{ option: string, drawn: Area[] }} areas */
  show({ option, drawn }) {
    if (option !== this.option) this.draft = null;
    this.option = option;
    this.areas = this.kept = drawn;
  }

  /** @param {boolean} drawing */
  setDrawing(drawing) {
    this.draft = drawing ? [] : null;
    this.pointer = null;
    this.problem = "";
    this.changed();
  }

  /**
   * Add a corner. A click on the first or the last one ends the area.
   * @param {number[]} point
   */
  click(point) {
    if (!this.draft) return;
    const ends = [this.draft[0], this.draft.at(-1)];
    const isOnEnd = ends.some((end) => end && Math.hypot(end[0] - point[0], end[1] - point[1]) * this.stage.zoom < CLOSES_WITHIN);
    if (isOnEnd) return this.finish();
    this.draft.push(point.map((value) => Math.round(value)));
    this.changed();
  }

  /**
   * @param {string} key
   * @returns {boolean} Whether the key was used.
   */
  key(key) {
    if (!this.draft) return false;
    if (key === "Enter") this.finish();
    else if (key === "Escape") this.setDrawing(false);
    else if (key === "Backspace") this.draft.pop();
    else return false;
    this.changed();
    return true;
  }

  finish() {
    const corners = this.draft;
    if (!corners || corners.length < 3) return;
    let number = this.kept.length + 1;
    while (this.kept.some(({ name }) => name === `Area ${number}`)) number++;
    if (this.keep([...this.kept, { name: `Area ${number}`, corners }])) this.setDrawing(false);
  }

  /**
   * @param {{ name: string, corners: number[][] }[]} areas
   * @returns {boolean} Whether the address had room for them.
   */
  keep(areas) {
    const listed = JSON.stringify(areas.map(({ name, corners }) => [name, corners.flat()]));
    const changes = { [`option.${this.option}`]: areas.length ? listed : null };
    if (addressWith(location.search, changes).length > LONGEST_ADDRESS) {
      this.problem = "The page's address is full; remove some areas, or count with nadir detect --areas.";
      this.changed();
      return false;
    }
    this.kept = areas;
    navigate(changes);
    return true;
  }

  /**
   * Count the marks that are on screen, and show the table.
   * @param {Mark[]} marks
   * @param {string[]} classes
   */
  count(marks, classes) {
    this.held = this.areas.map(({ rings }) => marks.filter(({ box }) => holds(rings, box)));
    const names = classes.filter((name) => this.held.some((each) => each.some(({ label }) => label === name)));
    const measured = this.areas.some((area) => area.hectaresSeen !== null);
    const titles = ["Area", ...names, "Total", ...(measured ? ["Hectares seen", "Per hectare"] : []), ""];
    const header = h("tr", {}, titles.map((title) => h("th", {}, title)));
    const rows = this.areas.map((area, i) => this.row(area, this.held[i], names));
    fill(this.element, rows.length > 0 && h("table", {}, header, rows));
  }

  /**
   * @param {Area} area
   * @param {Mark[]} marks
   * @param {string[]} names
   */
  row(area, marks, names) {
    const { hectaresSeen, shareSeen } = area;
    const counts = [...names.map((name) => marks.filter(({ label }) => label === name).length), marks.length];
    const cells = counts.map((count) => (shareSeen ? count.toLocaleString("en") : "–"));
    if (hectaresSeen !== null) cells.push(rounded(hectaresSeen), hectaresSeen ? rounded(marks.length / hectaresSeen) : "–");
    const name = h("input", { type: "text", value: area.name, maxLength: 60, "aria-label": "The area's name" });
    name.onchange = () => this.keep(this.kept.map((each) => (each.corners === area.corners ? { ...each, name: name.value.trim() || area.name } : each)));
    const remove = button("Remove", () => this.keep(this.kept.filter((each) => each.corners !== area.corners)));
    const partly = shareSeen < WHOLLY_SEEN && h("span.hint", {}, ` Only ${Math.round(100 * shareSeen)}% of it is on the image.`);
    return h("tr", {}, h("td", {}, name), cells.map((cell) => h("td", {}, cell)), h("td", {}, remove, partly));
  }

  /** @param {any} pen */
  paint(pen) {
    this.areas.forEach(({ name, rings, corners, shareSeen }, i) => {
      for (const ring of rings) pen.line(ring, COLOUR);
      const top = corners.reduce((best, corner) => (corner[1] < best[1] ? corner : best));
      pen.label(shareSeen ? `${name}: ${this.held[i].length.toLocaleString("en")}` : name, top, COLOUR);
    });
    if (!this.draft) return;
    pen.line(this.pointer ? [...this.draft, this.pointer] : this.draft, COLOUR);
    for (const corner of this.draft) pen.dot(corner, COLOUR);
  }
}

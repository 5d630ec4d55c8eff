// Find the rest: boxes like a few examples become proposals, and each decision ranks them again.

import { button, fill, h, request } from "../dom.js";
import { cornersOf, decisions, examplesAmong } from "./examples.js";

/**
 * @typedef {object} Search
 * @property {any} sheet The image that is searched.
 * @property {string | null} key The examples' class.
 * @property {number[][]} examples
 * @property {number[] | null} around
 * @property {string} taught The decisions that were last sent.
 * @property {boolean} isWaiting
 * @property {boolean} isAnswered
 * @property {number[] | null} part What was searched, of an image that is too large.
 */

const SOURCE = "similar boxes";
const RANK = 2;

export class SimilarTool {
  /** @param {any} editor */
  constructor(editor) {
    this.editor = editor;
    /** @type {Search | null} */
    this.search = null;
    this.edit = null;
    this.section = h("section.similar");
    /** @type {import("./tools.js").KeyRow[]} */
    this.keys = [["V", "Find the rest", { v: () => this.start() }]];
  }

  get examples() {
    const { editor } = this;
    return examplesAmong(editor.labels, editor.selectedLabels, editor.currentClass);
  }

  async start() {
    const { editor, examples } = this;
    if (!examples.length) return editor.complain("Draw a box around one to three of the objects first.");
    const { stage } = editor;
    const isOriented = editor.oriented || examples.some((label) => label.corners);
    this.search = {
      sheet: editor.sheet,
      key: examples[0].class,
      examples: examples.map((label) => (isOriented ? cornersOf(label) : label.box)),
      around: stage.fitted ? null : [stage.x, stage.y],
      taught: "",
      isWaiting: false,
      isAnswered: false,
      part: null,
    };
    editor.proposals.on = editor.sheet.edit.done ? true : null;
    await this.rank(this.search);
  }

  stop() {
    this.search = null;
    this.editor.proposals.withdraw(SOURCE);
    this.editor.refresh();
  }

  /**
   * Ask for the ranking under the present decisions, unless it is known or under way.
   * @param {Search} search
   */
  async rank(search) {
    const { editor } = this;
    const decided = decisions(editor.sheet.edit, search.key);
    const taught = JSON.stringify(decided);
    if (search.isWaiting || taught === search.taught) return;
    Object.assign(search, { taught, isWaiting: true });
    this.show();
    let answer;
    try {
      answer = await request("editor/similar", search.sheet.place, /** @type {any} */ ({ examples: search.examples, around: search.around, ...decided }));
    } catch (error) {
      if (search !== this.search) return;
      this.stop();
      throw error;
    }
    if (search !== this.search) return;
    Object.assign(search, { isWaiting: false, isAnswered: true, part: answer.part });
    this.offer(search, answer);
    await this.rank(search);
  }

  /**
   * @param {Search} search
   * @param {{ boxes: { box: number[] }[], threshold: number }} answer
   */
  offer(search, { boxes, threshold }) {
    const { editor } = this;
    const name = editor.nameOf({ class: search.key });
    // A selected proposal stays the same object, so that the next Y or X still finds it.
    const selected = new Map(editor.selectedProposals.map((/** @type {any} */ each) => [String(each.box), each]));
    const proposals = boxes.map((shape) => Object.assign(selected.get(String(shape.box)) ?? {}, shape, { name, class: search.key }));
    editor.proposals.offer(SOURCE, { model: SOURCE, title: "your examples", boxes: proposals, threshold, rank: RANK });
  }

  opened() {
    if (this.search?.sheet.key !== this.editor.sheet.key) this.search = null;
  }

  refresh() {
    const { editor, search } = this;
    const hasChanged = editor.sheet.edit !== this.edit;
    this.edit = editor.sheet.edit;
    if (search && hasChanged) this.rank(search).catch((error) => editor.complain(error.message));
    this.show();
  }

  show() {
    const { editor, search } = this;
    const find = button("Find the rest", () => editor.attempt(() => this.start()), { "data-key": "find the rest", title: "Key: V" });
    const stop = search && button("Stop", () => this.stop(), { "data-key": "stop finding" });
    fill(this.section, h(".group", {}, find, stop), h("p.hint", { role: "status" }, this.hint));
  }

  get hint() {
    const { search } = this;
    if (search && !search.isAnswered) return "Searching…";
    if (search?.part) return "Only the outlined part was searched. Move the view and press V for another.";
    if (search) return "Accepting and rejecting ranks the rest again.";
    const count = this.examples.length;
    return count ? `From ${count} ${count === 1 ? "box" : "boxes"} of ${this.editor.nameOf(this.examples[0])}.` : "Draw one to three boxes first.";
  }

  /** @param {any} pen */
  paint(pen) {
    if (this.search?.part) pen.box(this.search.part, { colour: "#fde047", dashed: true });
  }
}

// The Compare screen: the viewer, with what both runs agree on dimmed and a close-up of each difference.

import { parameter, remember } from "./address.js";
import { differences, wordsFor } from "./differences.js";
import { button, fill, h } from "./dom.js";
import { overlaps } from "./geometry.js";
import { Pen } from "./stage.js";
import { Viewer, mount as mountViewer } from "./viewer.js";

/** @typedef {import("./differences.js").Difference} Difference */

const CLOSE_UP = 78;
/** Close-ups are drawn for one page of differences at a time. */
const PAGE = 30;
/** @type {Record<string, number>} */
const STEPS = { n: 1, p: -1 };

/**
 * @param {HTMLElement} root
 * @param {(name: string, data?: object) => void} trigger
 */
export function mount(root, trigger) {
  return mountViewer(root, trigger, CompareViewer);
}

/**
 * A box's look made bold, or else faint.
 * @param {any} look
 * @param {boolean} isStressed
 */
function stressed(look, isStressed) {
  return isStressed ? { ...look, width: 2 } : { ...look, colour: `${look.colour}70`, width: 1, tag: false };
}

class CompareViewer extends Viewer {
  /** @param {(name: string, data?: object) => void} send */
  constructor(send) {
    super(send);
    /** @type {Difference[]} */
    this.differences = [];
    /** @type {any} */
    this.stepped = null;
    this.differing = new Set();
    this.dims = false;
    this.isDrawn = false;
    this.summary = h(".toolbar");
    this.gallery = h(".close-ups");
    this.panel = h("section.disagreements", {}, this.summary, this.gallery);
    this.element.append(this.panel);
    addEventListener("keydown", (event) => this.pageKey(event));
  }

  /**
   * @param {any[]} a
   * @param {any[] | undefined} b
   */
  compare(a, b) {
    const shown = new Set(this.marks?.flat());
    const isPaired = Boolean(b) && (this.shownLayout === "pair" || this.shownLayout === "both");
    const all = b && isPaired ? differences(a, b) : [];
    this.differences = all.filter((each) => [...each.a, ...each.b].some((mark) => shown.has(mark)));
    this.differing = new Set(all.flatMap((each) => [...each.a, ...each.b]));
    this.dims = isPaired && parameter("option.dim") !== "no";
    this.sides = [a, b].map((marks) => marks?.filter((mark) => shown.has(mark)) ?? []);
    this.panel.hidden = !isPaired;
    this.showDifferences();
  }

  arrange() {
    const { width, height } = this.stage.picture;
    const panes = (2 * parseFloat(getComputedStyle(this.stage.element).maxHeight) * width) / height;
    this.element.classList.toggle("tall", this.marks?.length === 2 && panes < this.element.clientWidth - 100);
    this.element.style.setProperty("--panes", `${panes}px`);
    super.arrange();
  }

  get position() {
    return this.differences.findIndex((each) => String(each.box) === String(this.stepped?.box));
  }

  showDifferences() {
    const { length } = this.differences;
    const { position } = this;
    const count = `${length.toLocaleString("en")} difference${length === 1 ? "" : "s"}`;
    const alone = ["a", "b"].map((side) => this.differences.filter((each) => each.foundBy === side).length);
    const toggle = () => {
      remember({ "option.dim": this.dims ? "no" : null });
      this.refresh();
    };
    fill(this.summary,
      h(".group", { role: "status" },
        h("b", {}, position < 0 ? count : `${position + 1} of ${count}`),
        this.judged && length > 0 && h("span.hint", {}, `A alone finds ${alone[0]} of the labelled objects, and B alone ${alone[1]}.`)),
      h(".group", {},
        button("Dim what agrees", toggle, { "aria-pressed": this.dims, "data-key": "dim" }),
        button("Previous (P)", () => this.step(-1), { disabled: !length, "data-key": "previous" }),
        button("Next (N)", () => this.step(1), { disabled: !length, "data-key": "next" })));
    this.drawCloseUps();
    this.stage.redraw();
  }

  drawCloseUps() {
    const { position } = this;
    const start = Math.floor(Math.max(position, 0) / PAGE) * PAGE;
    const cards = this.differences.slice(start, start + PAGE).map((difference, i) => {
      const pictures = (this.sides ?? []).map((marks) => this.closeUp(difference, marks));
      const properties = { onclick: () => this.look(difference), title: wordsFor(difference), "aria-current": start + i === position };
      return h("a", properties, h("div", {}, pictures), h("small", {}, wordsFor(difference)));
    });
    fill(this.gallery, cards);
    if (position >= 0) this.gallery.scrollTop = cards[position - start].offsetTop;
    this.isDrawn = Boolean(this.stage.backdrop?.small);
  }

  /**
   * @param {Difference} difference
   * @param {any[]} marks
   */
  closeUp({ box: [left, top, right, bottom], a, b }, marks) {
    const reach = Math.max(right - left, bottom - top, 16) * 0.85;
    const [x, y] = [(left + right) / 2, (top + bottom) / 2];
    const view = [x - reach, y - reach, x + reach, y + reach];
    const zoom = CLOSE_UP / 2 / reach;
    const canvas = h("canvas", { width: CLOSE_UP * devicePixelRatio, height: CLOSE_UP * devicePixelRatio });
    const context = canvas.getContext("2d");
    const { picture, backdrop } = this.stage;
    context.scale(devicePixelRatio, devicePixelRatio);
    if (backdrop?.small) context.drawImage(backdrop.whole, -view[0] * zoom, -view[1] * zoom, picture.width * zoom, picture.height * zoom);
    const pen = new Pen(context, view, zoom);
    for (const mark of marks.filter(({ box }) => overlaps(box, view))) {
      pen.box(mark.box, stressed(super.lookOf(mark), a.includes(mark) || b.includes(mark)));
    }
    return canvas;
  }

  /** @param {any} mark */
  lookOf(mark) {
    const usual = super.lookOf(mark);
    return this.dims ? stressed(usual, this.differing.has(mark)) : usual;
  }

  /**
   * @param {any} pen
   * @param {number} pane
   */
  paint(pen, pane) {
    super.paint(pen, pane);
    if (!this.isDrawn && this.stage.backdrop?.small) this.drawCloseUps();
  }

  /** @param {Difference} difference */
  look(difference) {
    this.stepped = difference;
    this.stage.focus(difference.box);
    this.stage.element.focus({ preventScroll: true });
    this.showDifferences();
  }

  /** @param {number} step */
  step(step) {
    const { position, differences: all } = this;
    const next = all.at(position < 0 ? Math.min(step, 0) : (position + step) % all.length);
    if (next) this.look(next);
  }

  /** @param {KeyboardEvent} event */
  pageKey({ key, target, ctrlKey, metaKey, altKey }) {
    const isTyping = target instanceof Element && target.closest("input:not([type=range]), textarea, select, dialog");
    if (key in STEPS && this.element.offsetParent && !(isTyping || ctrlKey || metaKey || altKey)) this.step(STEPS[key]);
  }
}

// The strip of thumbnails from which an image is chosen. Only those in sight exist, so any number is quick.

import { navigate, onMove, parameter } from "./address.js";
import { button, fill, h, request, sender } from "./dom.js";
import { afterPress } from "./press.js";
import { thumbnail } from "./thumbnail.js";

/**
 * @typedef {{ name: string, status: string, boxes: number }} Item
 * @typedef {object} Listing
 * @property {string} noun
 * @property {boolean} removable Whether these are Nadir's own copies.
 * @property {number} total Of the images whose names hold what was typed.
 * @property {number | null} position The chosen image's, among those.
 * @property {number} start
 * @property {Item[]} items
 */

/** Pixels from one thumbnail to the next. */
const PITCH = 84;
const MARGIN = 3;
const SCREENS = ["detect", "compare", "explain", "annotate"];
/** The editor has these keys itself. @type {Record<string, number>} */
const STEPS = { a: -1, d: 1 };

/**
 * @param {HTMLElement} root
 * @param {(name: string, data?: object) => void} trigger
 */
export function mount(root, trigger) {
  const strip = new Strip(() => sender(trigger)("remove", { address: location.search }));
  fill(root, strip.element);
  strip.follow();
  return { show() {} };
}

class Strip {
  /** @param {() => void} remove */
  constructor(remove) {
    this.find = "";
    this.dataset = "";
    this.asked = 0;
    this.steps = Promise.resolve();
    /** @type {Map<string, HTMLElement>} */
    this.cells = new Map();
    this.place = h("span", { role: "status" });
    this.everything = button("Show all", () => this.search(""), { className: "link", hidden: true });
    this.remover = button("Delete this upload", remove, { className: "link", hidden: true });
    this.name = h("input", { type: "text", placeholder: "Find by name", title: "Type part of a name", spellcheck: false, "aria-label": "Image" });
    this.name.onfocus = () => this.name.select();
    this.name.oninput = () => this.search(this.name.value);
    this.name.onblur = () => this.showName();
    this.name.onkeydown = (/** @type {KeyboardEvent} */ event) => this.typed(event.key);
    this.track = h(".track");
    this.scroller = h(".thumbnails", { tabIndex: -1, onscroll: () => this.load(false) }, this.track);
    this.scroller.addEventListener("wheel", (/** @type {WheelEvent} */ event) => {
      event.preventDefault();
      this.scroller.scrollLeft += event.deltaX + event.deltaY;
    }, { passive: false });
    const previous = button("‹", () => this.step(-1), { title: "The previous image (A)" });
    const next = button("›", () => this.step(1), { title: "The next image (D)" });
    const finder = h(".finder", {}, h(".hint", {}, this.place, this.everything, this.remover), h("div", {}, this.name, previous, next));
    this.element = h("nav.strip", { "aria-label": "Thumbnails" }, finder, this.scroller);
    onMove(() => this.follow());
    addEventListener("nadir-labels", () => this.load(false));
    addEventListener("resize", () => this.load(false));
    addEventListener("keydown", (event) => this.key(event));
  }

  get query() {
    return { dataset: parameter("dataset"), image: parameter("image"), find: this.find };
  }

  follow() {
    if (this.dataset !== parameter("dataset")) this.find = "";
    if (this.dataset !== parameter("dataset") || document.activeElement !== this.name) this.showName();
    this.dataset = parameter("dataset") ?? "";
    this.load(true);
  }

  showName() {
    this.name.value = parameter("image") ?? "";
  }

  /** @param {string} text */
  search(text) {
    this.find = text.trim();
    this.load(true);
  }

  /** @param {string} key */
  async typed(key) {
    if (key !== "Enter" && key !== "Escape") return;
    if (key === "Enter" && this.find) {
      const found = await request("images/step", { ...this.query, image: this.find, step: 0 }).catch(() => null);
      if (!found?.image) return;
      open(found.image);
    }
    this.search("");
    this.name.blur();
  }

  /** @param {KeyboardEvent} event */
  key({ key, target, ctrlKey, metaKey, altKey }) {
    const screen = parameter("screen") ?? "";
    const isTyping = target instanceof Element && target.closest("input:not([type=range], [type=checkbox]), textarea, select, dialog");
    if (isTyping || ctrlKey || metaKey || altKey || screen === "annotate" || !SCREENS.includes(screen)) return;
    if (key in STEPS) this.step(STEPS[key]);
  }

  /**
   * Each step waits for the one before it, so that five quick clicks move five images.
   * @param {number} step
   */
  step(step) {
    this.steps = this.steps.then(async () => {
      const from = this.query;
      const found = await request("images/step", { ...from, step }).catch(() => null);
      if (found?.image && from.dataset === parameter("dataset") && from.image === parameter("image")) open(found.image);
    });
  }

  /** @param {boolean} reveals Whether to bring the chosen image into sight. */
  async load(reveals) {
    if (!this.dataset || !SCREENS.includes(parameter("screen") ?? "")) return;
    this.reveals ||= reveals;
    const asked = ++this.asked;
    const start = Math.max(0, Math.floor(this.scroller.scrollLeft / PITCH) - MARGIN);
    const count = Math.ceil(innerWidth / PITCH) + 2 * MARGIN;
    const nothing = { noun: "Image", removable: false, total: 0, position: null, start: 0, items: [] };
    const listing = await request("images", { ...this.query, start, count }).catch(() => nothing);
    afterPress(() => asked === this.asked && this.draw(listing));
  }

  /** @param {Listing} listing */
  draw({ noun, removable, total, position, start, items }) {
    this.place.textContent = this.placeText(noun, total, position);
    this.everything.hidden = !this.find;
    this.remover.hidden = !removable || Boolean(this.find);
    this.track.style.width = `${total * PITCH}px`;
    const cells = new Map(items.map((item, i) => this.cell(item, start + i, start + i === position)));
    for (const [key, cell] of this.cells) if (!cells.has(key)) cell.remove();
    for (const [key, cell] of cells) if (!this.cells.has(key)) this.track.append(cell);
    this.cells = cells;
    if (this.reveals) this.reveal(position ?? 0);
    this.reveals = false;
  }

  /**
   * @param {string} noun
   * @param {number} total
   * @param {number | null} position
   */
  placeText(noun, total, position) {
    const count = total.toLocaleString("en");
    if (this.find) return total ? `${count} with “${this.find}”` : `No name holds “${this.find}”`;
    return position === null ? "No images" : `${noun} ${(position + 1).toLocaleString("en")} of ${count}`;
  }

  /** @param {number} position */
  reveal(position) {
    const { scrollLeft, clientWidth } = this.scroller;
    const left = position * PITCH;
    if (left < scrollLeft || left + 2 * PITCH > scrollLeft + clientWidth) this.scroller.scrollLeft = left - (clientWidth - PITCH) / 2;
  }

  /**
   * @param {Item} item
   * @param {number} index
   * @param {boolean} isChosen
   * @returns {[string, HTMLElement]}
   */
  cell({ name, status, boxes }, index, isChosen) {
    const key = `${this.dataset}\n${name}`;
    // The field and the two buttons are the keyboard's way, so these are no stops for Tab.
    const cell = this.cells.get(key) ?? h("a.thumbnail", { onclick: () => open(name) }, thumbnail(this.dataset, name), h("small"));
    const labels = status && status !== "unlabelled" ? `, ${boxes.toLocaleString("en")} labelled` : "";
    cell.title = status ? `${name}\n${status}${labels}` : name;
    cell.style.left = `${index * PITCH}px`;
    cell.setAttribute("aria-current", String(isChosen));
    cell.dataset.status = status;
    cell.lastChild.textContent = { done: `✓ ${boxes}`, "in progress": `✎ ${boxes}` }[status] ?? "";
    return [key, cell];
  }
}

/** @param {string} image */
function open(image) {
  if (image !== parameter("image")) navigate({ image, focus: null });
}

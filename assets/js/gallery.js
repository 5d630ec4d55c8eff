// A study's images as thumbnails, in the order of B's gain, errors, darkness or density.

import { parameter, remember } from "./address.js";
import { button, choices, fill, h, request } from "./dom.js";
import { thumbnail } from "./thumbnail.js";

/** Each order's title, column, and whether it descends. @type {Record<string, [string, string, boolean]>} */
const ORDERS = {
  loss: ["B loses most", "gain", false],
  gain: ["B gains most", "gain", true],
  a_errors: ["A's errors", "a_errors", true],
  b_errors: ["B's errors", "b_errors", true],
  darkness: ["Darkest", "darkness", true],
  density: ["Most crowded", "density", true],
};
const FOR_ONE_RUN = ["a_errors", "darkness", "density"];

/**
 * Buttons that turn the pages of a list.
 * @param {number} page
 * @param {number} pages
 * @param {(page: number) => void} turn
 */
export function pager(page, pages, turn) {
  /** @type {(text: string, to: number) => HTMLElement} */
  const step = (text, to) => button(text, () => turn(to), { disabled: to < 0 || to >= pages, "data-key": text });
  return pages > 1 && [step("Previous", page - 1), `${page + 1} of ${pages}`, step("Next", page + 1)];
}

/**
 * The page that a parameter of the address names.
 * @param {string} name
 */
export function pageIn(name) {
  return Math.max(0, parseInt(parameter(name) ?? "") || 0);
}

export class Gallery {
  /**
   * @param {{ key: string, address: string, thresholds: object[] }} study
   * @param {(name: string, data?: object) => void} send
   */
  constructor(study, send) {
    this.study = study;
    this.send = send;
    this.orders = study.thresholds.length > 1 ? Object.keys(ORDERS) : FOR_ONE_RUN;
    this.element = h("section.gallery");
    this.asked = 0;
    this.show(this.orders.find((order) => order === parameter("option.sort")) ?? this.orders[0], pageIn("option.scenes"));
  }

  /**
   * @param {string} order
   * @param {number} page
   */
  choose(order, page) {
    remember({ "option.sort": order, "option.scenes": page ? String(page) : null });
    this.show(order, page);
  }

  /**
   * @param {string} order
   * @param {number} page
   */
  async show(order, page) {
    const asked = ++this.asked;
    const [, column, descending] = ORDERS[order];
    this.element.setAttribute("aria-busy", "true");
    const query = { address: this.study.address, column, descending };
    const answer = await request(`gallery/${this.study.key}/${page}`, query).catch((error) => ({ error }));
    if (asked !== this.asked) return;
    const { pages = 0, images = [], attributes = [], error } = answer;
    if (page && page >= pages && !error) return this.show(order, 0);
    const titles = Object.fromEntries(this.orders.map((name) => [name, ORDERS[name][0]]));
    fill(this.element,
      h(".toolbar", {},
        h(".group", {}, choices(titles, order, (/** @type {string} */ chosen) => this.choose(chosen, 0)),
          h("span.hint", {}, error?.message ?? "An error is a missed object or a false box.")),
        h(".group", {}, pager(page, pages, (to) => this.choose(order, to)))),
      h(".scene-grid", {}, images.map((/** @type {any} */ image) => this.card(image, attributes))));
    this.element.removeAttribute("aria-busy");
  }

  /**
   * @param {any} facts The image's row in the study's table of images.
   * @param {string[]} attributes
   */
  card(facts, attributes) {
    const dataset = new URLSearchParams(this.study.address).get("dataset") ?? "";
    const open = () => this.send("open", { image: facts.image, screen: "compare", address: this.study.address });
    const errors = facts.gain === undefined ? `${facts.a_errors} errors` : `errors: A ${facts.a_errors}, B ${facts.b_errors}`;
    const darkness = facts.darkness !== null && `darkness ${facts.darkness.toFixed(2)}`;
    const known = attributes.filter((name) => facts[name] !== null).map((name) => `${name} ${facts[name]}`);
    return button([
      thumbnail(dataset, facts.image),
      facts.gain !== undefined && gainBadge(facts.gain),
      h("b", {}, facts.image),
      h("span.hint", {}, [errors, `${facts.density} objects`, darkness, ...known].filter(Boolean).join(" · ")),
    ], open, { className: "scene", title: `Open ${facts.image} in Compare` });
  }
}

/** @param {number} gain */
function gainBadge(gain) {
  const words = gain ? `B: ${Math.abs(gain)} ${gain > 0 ? "fewer" : "more"} ${Math.abs(gain) > 1 ? "errors" : "error"}` : "A tie";
  return h("span.gain", { "data-sign": Math.sign(gain) }, words);
}

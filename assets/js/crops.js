// A selection's objects as crops with their context, A beside B.

import { remember } from "./address.js";
import { button, fill, h, request } from "./dom.js";
import { pager } from "./gallery.js";
import { OUTCOME_COLOURS } from "./marks.js";

const SVG = "http://www.w3.org/2000/svg";

export class Crops {
  constructor(study, send) {
    Object.assign(this, { study, send, element: h("section.crops") });
  }

  /** The address names the list, so that it is still there on coming back. */
  choose(selection, anchor, page = 0) {
    remember({ "option.list": selection.title, "option.page": page ? String(page) : null });
    this.show(selection, anchor, page).then(() => this.element.scrollIntoView({ block: "nearest" }));
  }

  close() {
    remember({ "option.list": null, "option.page": null });
    this.element.remove();
  }

  /** Below the element that was clicked. */
  async show({ title, table, where }, anchor, page = 0) {
    const selection = (this.selection = { title, table, where });
    anchor.after(this.element);
    this.element.setAttribute("aria-busy", true);
    const answer = await request(`crops/${this.study.key}/${page}`, { address: this.study.address }, selection).catch((error) => ({ error }));
    if (this.selection !== selection) return;
    const { total = 0, pages = 0, crops = [], error } = answer;
    if (page && page >= pages && !error) return this.show(selection, anchor);
    fill(this.element,
      h(".toolbar", {},
        h("div", {}, h("b", {}, error ? title : `${title} · ${total.toLocaleString("en")}`),
          h("span.hint", {}, error?.message ?? "Dashed: the label. Solid: the model's box for it, if it has one.")),
        h(".group", {}, pager(page, pages, (to) => this.choose(selection, anchor, to)), button("Close", () => this.close()))),
      h(".crop-grid", {}, crops.map((crop) => this.card(crop))));
    this.element.removeAttribute("aria-busy");
  }

  card(crop) {
    const own = { box: crop.box, label: crop.label };
    const labelled = crop.object ? { box: crop.object.slice(0, 4), label: crop.object[4] } : own;
    const open = (screen) => () => this.send("open", { image: crop.image, screen, focus: screen === "annotate" ? labelled : own, address: this.study.address });
    const sides = Object.entries(crop.sides).map(([side, seen]) => picture(crop, side, seen));
    return h("figure.crop", {},
      button(sides, open("compare"), { className: "pair", title: `Open ${crop.image} in Compare` }),
      h(".toolbar", {}, h("figcaption", {}, crop.caption),
        h(".group", {}, ["Compare", "Explain", "Annotate"].map((name) => button(name, open(name.toLowerCase()), { className: "link" })))));
  }
}

function drawn(tag, attributes) {
  const element = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function picture({ frame: [left, top, right, bottom], source, labels }, side, { note, box, hit }) {
  const marks = drawn("svg", { viewBox: `${left} ${top} ${right - left} ${bottom - top}` });
  marks.append(...labels.map((points) => drawn("polygon", { points, stroke: "#fff", "stroke-dasharray": "4 3" })));
  if (box) marks.append(drawn("polygon", { points: box, stroke: OUTCOME_COLOURS[hit ? "hit" : "false alarm"] }));
  return h("span.view", {}, h("img", { src: source, alt: "" }), marks,
    h("small", {}, h(`b.side.side-${side}`, {}, side.toUpperCase()), ` ${note}`));
}

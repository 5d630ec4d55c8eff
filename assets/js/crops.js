// A selection's objects as crops with their context, A beside B.

import { button, fill, h, request } from "./dom.js";
import { OUTCOME_COLOURS } from "./marks.js";

export class Crops {
  constructor(study, send) {
    Object.assign(this, { study, send, element: h("section.crops") });
  }

  /** Below the element that was clicked. */
  async show({ title, table, where }, anchor, page = 0) {
    const selection = (this.selection = { title, table, where });
    anchor.after(this.element);
    this.element.setAttribute("aria-busy", true);
    const answer = await request(`crops/${this.study.key}/${page}`, { address: this.study.address }, selection).catch((error) => ({ error }));
    if (this.selection !== selection) return;
    const { total = 0, pages = 0, crops = [], error } = answer;
    const turn = (text, to) => button(text, () => this.show(selection, anchor, to), { disabled: to < 0 || to >= pages, "data-key": text });
    fill(this.element,
      h(".toolbar", {},
        h("div", {}, h("b", {}, error ? title : `${title} · ${total.toLocaleString("en")}`),
          h("span.hint", {}, error?.message ?? "Dashed: the label. Green: a hit. Red: a false alarm.")),
        h(".group", {}, pages > 1 && [turn("Previous", page - 1), `${page + 1} of ${pages}`, turn("Next", page + 1)],
          button("Close", () => this.element.remove()))),
      h(".crop-grid", {}, crops.map((crop) => this.card(crop))));
    this.element.removeAttribute("aria-busy");
    this.element.scrollIntoView({ block: "nearest" });
  }

  card(crop) {
    const focus = { box: crop.box, label: crop.label };
    const open = (screen) => () => this.send("open", { image: crop.image, screen, focus, address: this.study.address });
    const sides = Object.entries(crop.sides).map(([side, seen]) => picture(crop, side, seen));
    return h("figure.crop", {},
      button(sides, open("compare"), { className: "pair", title: `Open ${crop.image} in Compare` }),
      h("figcaption", {}, crop.caption),
      h(".group", {}, ["Compare", "Explain", "Annotate"].map((name) => button(name, open(name.toLowerCase()), { className: "link" }))));
  }
}

function picture({ frame, source, labels }, side, { note, boxes }) {
  const share = (length) => `${(100 * length) / (frame[2] - frame[0])}%`;
  const outline = ([left, top, right, bottom], border) =>
    h("i", { style: `left: ${share(left - frame[0])}; top: ${share(top - frame[1])}; width: ${share(right - left)}; height: ${share(bottom - top)}; border: ${border}` });
  const colour = (kind) => OUTCOME_COLOURS[kind === "hit" ? "hit" : "false alarm"];
  return h("span.view", {}, h("img", { src: source, alt: "" }),
    labels.map((box) => outline(box, "1px dashed #fff")),
    boxes.map((box) => outline(box, `1.5px solid ${colour(box[5])}`)),
    h("small", {}, h(`b.side.side-${side}`, {}, side.toUpperCase()), ` ${note}`));
}

// The Explain screen: the viewer with a heatmap under each model's boxes, and words under each map.

import { fading, navigate, parameter, remember } from "./address.js";
import { loadImage } from "./backdrop.js";
import { choices, fill, h } from "./dom.js";
import { Viewer, mount as mountViewer } from "./viewer.js";

/**
 * @typedef {object} HeatMap
 * @property {string} url
 * @property {number[]} frame The part of the image that it covers.
 * @property {string} caption
 * @property {HTMLImageElement} [image]
 */

/** A map is out of date when the address differs from its own in the image, the runs or any of these. */
const ASKED = ["focus", "threshold.a", "threshold.b", "option.subject", "option.method", "option.depth", "option.boxes"];
const SCALES = "Each map is scaled to its own peak, so colours do not compare between A and B.";
const HINT = "Click a box, also a missed one, to see what that one decision rests on. By keyboard, step to it with , and . and press Enter.";

/**
 * @param {HTMLElement} root
 * @param {(name: string, data?: object) => void} trigger
 */
export function mount(root, trigger) {
  document.head.append(h("link", { rel: "stylesheet", href: "/nadir/assets/css/heat.css" }));
  return mountViewer(root, trigger, HeatViewer);
}

/**
 * @param {string} label
 * @param {Record<string, string>} options
 * @param {string} current
 * @param {(value: string) => void} choose
 * @param {boolean} disabled
 */
function picker(label, options, current, choose, disabled = false) {
  const entries = Object.entries(options).map(([value, text]) => h("option", { value, selected: value === current }, text));
  const select = h("select", { disabled, onchange: () => choose(select.value), "aria-label": label, "data-key": label }, entries);
  return h("label.slider", {}, label, select);
}

class HeatViewer extends Viewer {
  /** @param {(name: string, data?: object) => void} send */
  constructor(send) {
    super(send);
    this.controls = h(".toolbar");
    this.readings = h(".heat-readings", { role: "status" });
    this.hints = h(".legend");
    /** @type {any} */
    this.scene = null;
    this.opacity = 1;
    this.shows = fading(this.element, ASKED);
    /** Which of its maps each side shows. Only fusion weights come as several. */
    this.shownMaps = new Map();
    this.element.prepend(this.controls);
    this.stage.element.after(this.readings);
    this.element.append(this.hints);
  }

  /**
   * @param {any} scene
   * @param {HTMLElement} root
   */
  show(scene, root) {
    for (const map of scene.models.flatMap((model) => model.maps)) {
      map.image = loadImage(map.url, () => this.stage.redraw(true));
    }
    super.show(scene, root);
    this.shows(scene.address);
    fill(this.readings, scene.models.map((model) => h("div", {}, model.sentences.map((text) => h("p", {}, text)))));
    const unlike = scene.heat.subject !== "fusion" && scene.models.length > 1;
    fill(this.hints, unlike && h("span.hint", {}, SCALES), h("span.hint", {}, HINT));
  }

  follow() {
    super.follow();
    const { heat } = this.scene;
    const opacity = Number(parameter("option.opacity") ?? NaN);
    this.opacity = opacity >= 0 && opacity <= 1 ? opacity : heat.opacity;
    const fusion = heat.subject === "fusion";
    fill(this.controls,
      h(".group", {},
        picker("Heatmap for", heat.subjects, heat.subject, (subject) => navigate({ "option.subject": subject, focus: null })),
        picker("Method", heat.methods, heat.method, (method) => navigate({ "option.method": method }), fusion),
        !fusion && choices(heat.depths, heat.depth, (depth) => navigate({ "option.depth": depth }))),
      h(".group", {}, this.colourBar(), this.opacitySlider()));
  }

  thresholdChosen() {
    navigate({});
  }

  colourBar() {
    const { bar, subject } = this.scene.heat;
    const picture = h("img.heat-bar", { src: bar, alt: "Colour bar" });
    return h(".slider", {}, "0", picture, subject === "fusion" ? "100%" : "peak");
  }

  opacitySlider() {
    const input = h("input", { type: "range", min: 0, max: 1, step: 0.05, value: this.opacity, "data-key": "opacity" });
    input.oninput = () => {
      this.opacity = input.valueAsNumber;
      this.stage.redraw(true);
    };
    input.onchange = () => remember({ "option.opacity": input.value });
    return h("label.slider", {}, "Opacity", input);
  }

  /**
   * @param {{ side: string, maps: HeatMap[] }} model
   * @returns {HeatMap | undefined}
   */
  mapOf(model) {
    return model.maps[this.shownMaps.get(model.side)] ?? model.maps[0];
  }

  /** @param {{ side: string, maps: HeatMap[] }} model */
  caption(model) {
    if (model.maps.length < 2) return model.maps[0]?.caption ?? "no map";
    const options = model.maps.map((map) => h("option", { selected: map === this.mapOf(model) }, map.caption));
    const select = h("select", { "aria-label": "Fusion weight" }, options);
    select.onchange = () => {
      this.shownMaps.set(model.side, select.selectedIndex);
      this.stage.redraw(true);
    };
    return select;
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} pane
   */
  underlay(context, pane) {
    const map = this.mapOf(this.scene.models[pane]);
    if (!map?.image?.naturalWidth) return;
    const [left, top, right, bottom] = map.frame;
    context.globalAlpha = this.opacity;
    context.drawImage(map.image, left, top, right - left, bottom - top);
    context.globalAlpha = 1;
  }
}

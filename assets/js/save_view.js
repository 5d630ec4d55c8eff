// The Save menu of a stage. The studio draws what is in sight again, from the image's own pixels.

import { h } from "./dom.js";
import { post } from "./post.js";
import { hexOf, recorder } from "./recorder.js";
import { download, saveMenu } from "./save_menu.js";

const UNDERLAY_SIDE = 1400;

/**
 * @param {any} stage A `Stage`, or a `VideoStage`.
 * @param {() => string} address The address of the image or video that it shows.
 */
export function saveView(stage, address) {
  return saveMenu(async (format) => download((await post("save/view", { format, address: address() }, shown(stage))).url));
}

/** @param {any} stage */
function shown(stage) {
  const [left, top, right, bottom] = stage.view;
  const frame = [Math.max(left, 0), Math.max(top, 0), Math.min(right, stage.picture.width), Math.min(bottom, stage.picture.height)];
  const panes = stage.panes.map((/** @type {any} */ pane) => {
    const { context, shapes, texts } = recorder(h("canvas").getContext("2d"), stage.view, stage.zoom);
    stage.paintOn(context, pane.index);
    return { title: titleOf(pane.title), shapes, texts, underlay: underlayOf(stage, pane.index, frame) };
  });
  const screen = stage.element.closest(".nadir");
  return { frame, seconds: stage.seconds, panes, legend: stage.owner.legend?.() ?? legendOf(screen), bar: barOf(screen.querySelector("img.heat-bar")) };
}

/**
 * A pane's title, with a line for each run and only the chosen entry of a list.
 * @param {HTMLElement} element
 */
function titleOf(element) {
  const copy = /** @type {HTMLElement} */ (element.cloneNode(true));
  const chosen = [...element.querySelectorAll("select")].map((select) => select.selectedOptions[0].text);
  copy.querySelectorAll("select").forEach((select, index) => select.replaceWith(chosen[index]));
  copy.querySelectorAll(".side").forEach((side) => side.append(":"));
  return [...copy.childNodes].map((line) => line.textContent).join("\n");
}

/**
 * What lies between the image and the boxes, as the base64 of a PNG.
 * @param {any} stage
 * @param {number} pane
 * @param {number[]} frame
 */
function underlayOf(stage, pane, [left, top, right, bottom]) {
  if (!stage.owner.underlay) return null;
  const zoom = UNDERLAY_SIDE / Math.max(right - left, bottom - top);
  const canvas = h("canvas", { width: Math.ceil((right - left) * zoom), height: Math.ceil((bottom - top) * zoom) });
  const context = canvas.getContext("2d");
  context.scale(canvas.width / (right - left), canvas.height / (bottom - top));
  context.translate(-left, -top);
  stage.owner.underlay(context, pane);
  return canvas.toDataURL().split(",")[1];
}

/**
 * The name and colour of each kind of box that the screen's legend shows.
 * @param {HTMLElement} screen
 */
function legendOf(screen) {
  return [...screen.querySelectorAll("[aria-pressed=true] > .swatch")].map((swatch) => [
    swatch.nextSibling?.textContent ?? "",
    hexOf(getComputedStyle(swatch).backgroundColor),
  ]);
}

/**
 * A heatmap's colour bar, with the words on either side of it.
 * @param {HTMLImageElement | null} image
 */
function barOf(image) {
  return image && { colours: image.src.split(",")[1], low: image.previousSibling?.textContent, high: image.nextSibling?.textContent };
}

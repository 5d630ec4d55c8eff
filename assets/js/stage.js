// A picture in one or more panes that zoom and pan together, with boxes drawn over it as vectors.

import { Backdrop } from "./backdrop.js";
import { button, fill, h } from "./dom.js";
import { overlaps } from "./geometry.js";

const MAX_ZOOM = 40;
const CLICK_SLACK = 4;
const TAGGED_FROM = 52;
const MOST_TAGS = 60;

/**
 * The owner supplies `paint(pen, pane)`, and may supply `underlay(context, pane)`, `describe(point, pane)`,
 * `click(point, pane, event)`, and `grab(point, event)`, which returns `{ move, drop }` to take a drag over,
 * and `stageKey(key)`, which says whether it used the key.
 */
export class Stage {
  constructor(owner) {
    Object.assign(this, { owner, panes: [], x: 0, y: 0, zoom: 1, fitted: true });
    this.row = h(".panes");
    this.tip = h(".tip", { hidden: true });
    this.percent = h("output");
    const zoomer = h(".zoomer", {},
      button("−", () => this.zoomBy(1 / 1.6), { "aria-label": "Zoom out" }), this.percent,
      button("+", () => this.zoomBy(1.6), { "aria-label": "Zoom in" }), button("Fit", () => this.fit()));
    this.element = h(".stage", { tabIndex: 0, role: "application", "aria-label": "The image" }, this.row, zoomer, this.tip);
    this.element.addEventListener("keydown", (event) => this.key(event));
    this.watcher = new ResizeObserver(() => this.resized());
  }

  /** Showing the same picture again keeps the zoom. */
  setPicture(picture) {
    if (this.picture?.url === picture.url) return;
    this.picture = picture;
    this.backdrop = new Backdrop(picture, () => this.redraw(true));
    this.fit();
  }

  /** One pane for each title, which is an element or nothing. */
  setPanes(titles) {
    if (titles.length !== this.panes.length) {
      this.watcher.disconnect();
      this.panes = titles.map((_, index) => this.makePane(index));
      fill(this.row, this.panes.map((pane) => pane.element));
    }
    titles.forEach((title, index) => fill(this.panes[index].title, title));
    this.redraw(true);
  }

  makePane(index) {
    const [under, over, title] = [h("canvas"), h("canvas"), h(".pane-title")];
    const pane = { index, under, over, title, element: h(".pane", {}, under, over, title) };
    over.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoomBy(Math.exp(-event.deltaY * (event.deltaMode ? 0.06 : 0.002)), this.pointOf(event));
    }, { passive: false });
    over.onpointerdown = (event) => this.press(event, pane);
    over.onpointermove = (event) => (this.drag ? this.drag(event) : this.hover(event, pane));
    over.onpointerleave = () => (this.tip.hidden = true);
    over.oncontextmenu = (event) => event.preventDefault();
    this.watcher.observe(pane.element);
    return pane;
  }

  get size() {
    const element = this.panes[0]?.element;
    return [element?.clientWidth ?? 0, element?.clientHeight ?? 0];
  }

  get fittingZoom() {
    return Math.min(this.size[0] / this.picture.width, this.size[1] / this.picture.height) || 1;
  }

  get view() {
    const [across, down] = this.size.map((side) => side / 2 / this.zoom);
    return [this.x - across, this.y - down, this.x + across, this.y + down];
  }

  pointOf(event) {
    const [place, view] = [event.target.getBoundingClientRect(), this.view];
    return [view[0] + (event.clientX - place.left) / this.zoom, view[1] + (event.clientY - place.top) / this.zoom];
  }

  resized() {
    if (!this.picture) return;
    if (this.fitted) this.fit();
    else this.redraw(true);
  }

  fit() {
    this.look(this.picture.width / 2, this.picture.height / 2, this.fittingZoom);
    this.fitted = true;
  }

  /** Show a box with some of its surroundings. */
  focus(box) {
    const side = Math.max(box[2] - box[0], box[3] - box[1], 20);
    this.look((box[0] + box[2]) / 2, (box[1] + box[3]) / 2, Math.max(this.fittingZoom, 130 / side));
  }

  zoomBy(factor, [x, y] = [this.x, this.y]) {
    const zoom = Math.min(Math.max(this.zoom * factor, Math.min(this.fittingZoom / 2, 1)), MAX_ZOOM);
    this.look(x + ((this.x - x) * this.zoom) / zoom, y + ((this.y - y) * this.zoom) / zoom, zoom);
  }

  look(x, y, zoom = this.zoom) {
    const within = (value, most) => Math.min(Math.max(value, 0), most);
    Object.assign(this, { x: within(x, this.picture.width), y: within(y, this.picture.height), zoom, fitted: false });
    this.redraw(true);
  }

  key(event) {
    if (event.ctrlKey || event.metaKey || !this.picture) return;
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (step && !this.owner.wantsArrows?.()) this.look(this.x + (60 * step[0]) / this.zoom, this.y + (60 * step[1]) / this.zoom);
    else if ("+=-".includes(event.key)) this.zoomBy(event.key === "-" ? 1 / 1.6 : 1.6);
    else if (event.key === "f") this.fit();
    else if (!(event.target === this.element && this.owner.stageKey?.(event.key))) return;
    event.preventDefault();
  }

  press(event, pane) {
    const [start, canvas] = [this.pointOf(event), pane.over];
    const gesture = event.button === 0 ? this.owner.grab?.(start, event) : null;
    let moved = false;
    canvas.setPointerCapture(event.pointerId);
    this.tip.hidden = true;
    this.drag = (now) => {
      moved ||= Math.hypot(now.clientX - event.clientX, now.clientY - event.clientY) > CLICK_SLACK;
      if (!moved) return;
      const point = this.pointOf(now);
      if (gesture) gesture.move(point);
      else this.look(this.x + start[0] - point[0], this.y + start[1] - point[1]);
    };
    canvas.onpointerup = canvas.onpointercancel = () => {
      this.drag = canvas.onpointerup = canvas.onpointercancel = null;
      if (moved) gesture?.drop();
      else if (event.button === 0) this.owner.click?.(start, pane.index, event);
    };
  }

  hover(event, pane) {
    const { text, cursor } = this.owner.describe?.(this.pointOf(event), pane.index) ?? {};
    const place = this.element.getBoundingClientRect();
    pane.over.style.cursor = cursor ?? "";
    this.tip.hidden = !text;
    this.tip.textContent = text ?? "";
    const left = Math.min(event.clientX - place.left + 14, place.width - this.tip.offsetWidth);
    this.tip.style.translate = `${left}px ${event.clientY - place.top + 16}px`;
  }

  /** At most once a frame. The picture is drawn again only if it has moved. */
  redraw(withPicture = false) {
    this.stale ||= withPicture;
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      if (!this.picture || !this.size[0]) return;
      for (const pane of this.panes) {
        if (this.stale) this.drawPicture(pane);
        this.paintOn(this.cleared(pane.over), pane.index);
      }
      this.stale = false;
      this.percent.value = `${Math.round(this.zoom * 100)}%`;
      Object.assign(this.element.dataset, { view: this.view, ready: Boolean(this.backdrop.small) });
    });
  }

  /** Draw a pane's marks on any context, such as one that records them for print. */
  paintOn(context, index) {
    const pen = new Pen(context, this.view, this.zoom);
    this.owner.paint(pen, index);
    pen.finish();
  }

  drawPicture(pane) {
    const [context, view] = [this.cleared(pane.under), this.view];
    context.scale(this.zoom, this.zoom);
    context.translate(-view[0], -view[1]);
    this.backdrop.draw(context, view, this.zoom * devicePixelRatio);
    context.imageSmoothingEnabled = true;
    this.owner.underlay?.(context, pane.index);
  }

  cleared(canvas) {
    const [width, height] = this.size.map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const context = canvas.getContext("2d");
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, ...this.size);
    return context;
  }
}

/** Draws in the image's coordinates, with lines that stay thin at any zoom. */
export class Pen {
  constructor(context, view, zoom) {
    Object.assign(this, { context, view, zoom, tags: [] });
  }

  place(box) {
    const { view, zoom } = this;
    return [(box[0] - view[0]) * zoom, (box[1] - view[1]) * zoom, (box[2] - box[0]) * zoom, (box[3] - box[1]) * zoom];
  }

  box(box, { colour, width = this.zoom > 2 ? 1.6 : 1.2, dashed = false, wash = null, tag = null, corners = null }) {
    if (!overlaps(box, this.view)) return;
    const [context, place] = [this.context, this.place(box)];
    if (wash) context.fillStyle = wash;
    if (wash && !corners) context.fillRect(...place);
    if (colour !== this.colour) context.strokeStyle = this.colour = colour;
    if (dashed !== this.dashed) context.setLineDash((this.dashed = dashed) ? [4, 3] : []);
    context.lineWidth = width;
    if (corners) this.outline(corners, Boolean(wash));
    else context.strokeRect(...place);
    if (tag && this.zoom >= 1.5 && Math.max(place[2], place[3]) >= TAGGED_FROM) this.tags.push([tag, colour, corners ? this.topOf(corners) : place]);
  }

  /** Where a turned box's highest corner is on the screen, since its hull's corner may lie on a neighbour. */
  topOf(corners) {
    const i = [0, 2, 4, 6].reduce((best, each) => (corners[each + 1] < corners[best + 1] ? each : best));
    return this.place([corners[i], corners[i + 1], corners[i], corners[i + 1]]);
  }

  outline(corners, filled = false) {
    const { context, view, zoom } = this;
    context.beginPath();
    for (let i = 0; i < corners.length; i += 2) context.lineTo((corners[i] - view[0]) * zoom, (corners[i + 1] - view[1]) * zoom);
    context.closePath();
    if (filled) context.fill();
    context.stroke();
  }

  /** A line through some points, edged in dark so that it shows on any ground. */
  line(points, colour) {
    const { context } = this;
    context.save();
    context.setLineDash([]);
    context.lineJoin = "round";
    context.beginPath();
    for (const [x, y] of points) context.lineTo(...this.place([x, y, x, y]).slice(0, 2));
    for (const [strokeStyle, lineWidth] of [["#0f172a99", 4], [colour, 2]]) Object.assign(context, { strokeStyle, lineWidth }).stroke();
    context.restore();
  }

  label(text, [x, y], colour) {
    const { context } = this;
    const [left, top] = this.place([x, y, x, y]);
    context.font = "600 12px system-ui, sans-serif";
    Object.assign(context, { fillStyle: "#0f172ad9" }).fillRect(left, top - 20, context.measureText(text).width + 8, 17);
    Object.assign(context, { fillStyle: colour }).fillText(text, left + 4, top - 7);
  }

  dot([x, y], colour) {
    const [left, top] = this.place([x, y, x, y]);
    Object.assign(this.context, { fillStyle: colour }).fillRect(left - 3, top - 3, 6, 6);
  }

  /** Tags come last, and only where they hide neither each other nor most of the picture. */
  finish() {
    const [context, taken] = [this.context, []];
    context.font = "11px system-ui, sans-serif";
    for (const [text, colour, [x, y]] of this.tags.length > MOST_TAGS ? [] : this.tags.reverse()) {
      const room = [x, y - 15, x + context.measureText(text).width + 6, y - 1];
      if (taken.some((other) => overlaps(room, other))) continue;
      taken.push(room);
      Object.assign(context, { fillStyle: "#0f172acc" }).fillRect(x, y - 15, room[2] - x, 14);
      Object.assign(context, { fillStyle: colour }).fillText(text, x + 3, y - 4);
    }
  }
}

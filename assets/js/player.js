// Tracked video: one run's or two side by side, with boxes as vectors, counting lines and speeds.

import { addressWith, navigate, parameter, remember } from "./address.js";
import { drawCharts } from "./charts.js";
import { button, fill, h, notice, swatch } from "./dom.js";
import { overlaps, smallestAt } from "./geometry.js";
import { countCharts } from "./video/counts.js";
import { drawLine, drawPath } from "./video/overlay.js";
import { saveView } from "./save_view.js";
import { VideoStage } from "./video/stage.js";
import { crossingsTable, speedText, tracksTable } from "./video/tables.js";
import { GroundTools } from "./video/tools.js";
import { TrackTable, countByClass, project } from "./video/tracks.js";

const RETRY = "Detect the whole video";
const KEYS = "Space plays · , . step through the frames · Arrows pan · + − zoom · F fits";
/** The lengths on screen from which a box has its track's number, and its whole caption. */
const [NUMBERED_FROM, CAPTIONED_FROM] = [20, 70];
const PLOTTED_FRAMES = 1500;
const FILES = {
  video: "Video", tracks: "Tracks", paths: "Paths", lines: "Line counts", crossings: "Crossings",
  boxes: "Boxes", counts: "Counts in view", mot: "MOT",
};

/** One for each screen, so that a new line leaves the video where it is. */
const players = new WeakMap();

const retry = () => navigate({ "option.stopped": null });

export function player(scene, send) {
  if (scene.stopped === parameter("image")) remember({ "option.stopped": scene.stopped });
  if (!scene.videos.length) return notice({ message: "Detection of this video was cancelled.", action: RETRY }, retry);
  if (!players.has(send)) players.set(send, new Player(send));
  players.get(send).load(scene);
  return players.get(send).element;
}

class Player {
  constructor(send) {
    this.send = send;
    this.tables = new Map();
    this.stage = new VideoStage(this);
    this.stage.element.append(h(".key-hint", {}, KEYS));
    this.tools = new GroundTools(() => this.toolChanged());
    this.sliders = h(".group");
    this.legendRow = h(".legend");
    this.banner = h(".group");
    this.results = h(".results");
    this.charts = h("div");
    const opens = ["Detect", "Compare", "Explain"].map((screen) => button(screen, () => this.openFrame(screen.toLowerCase())));
    this.stage.controls.append("Open this frame in", ...opens);
    this.element = h(".player", {}, this.banner, h(".toolbar", {}, this.tools.element, h(".group", {}, this.sliders, saveView(this.stage, () => this.address))),
      this.stage.element, this.stage.controls, this.legendRow, this.results, this.charts);
  }

  async load(scene) {
    this.latest = scene;
    const fetched = async (model) => {
      const reply = await fetch(model.table);
      if (!reply.ok) throw new Error(reply.statusText);
      return new TrackTable(model, new Float32Array(await reply.arrayBuffer()));
    };
    const tables = await Promise.all(scene.videos.map((model) => this.tables.get(model.table) ?? fetched(model))).catch(() => null);
    if (this.latest !== scene) return;
    if (tables) this.show(scene, tables);
    else fill(this.banner, notice({ message: "The studio did not send this video's tracks.", action: "Try again" }));
  }

  show(scene, tables) {
    this.scene = scene;
    this.tables = new Map(scene.videos.map((model, i) => [model.table, tables[i]]));
    this.models = scene.videos.map((model, i) => ({ ...model, table: tables[i], threshold: thresholdOf(model) }));
    this.classes = [...new Set(this.models.flatMap((model) => model.classes))];
    this.hidden = new Set(parameter("option.hidden")?.split("\n"));
    this.longest = tables.reduce((a, b) => (b.frames > a.frames ? b : a));
    this.stage.setVideo(scene.url, this.models[0].size, this.longest);
    this.tools.show(scene);
    fill(this.banner, scene.stopped && ["Detection was cancelled.", button(RETRY, retry, { className: "primary" })]);
    fill(this.sliders, this.models.map((model) => this.slider(model)));
    this.refresh();
    this.plot();
  }

  /** The address of what is on screen, which is one step behind while the next scene loads. */
  get address() {
    const thresholds = this.models.map((model) => [`threshold.${model.side}`, String(model.threshold)]);
    return addressWith(this.scene.address, { ...Object.fromEntries(thresholds), "option.hidden": [...this.hidden].join("\n") });
  }

  filter(model) {
    return (track) => track.confidence >= model.threshold && !this.hidden.has(`label ${track.label}`);
  }

  colour(label) {
    return this.scene.palette[this.classes.indexOf(label) % this.scene.palette.length];
  }

  slider(model) {
    const shown = h("output", {}, model.threshold.toFixed(2));
    const oninput = ({ target }) => {
      model.threshold = target.valueAsNumber;
      shown.value = model.threshold.toFixed(2);
      this.refresh();
    };
    const onchange = () => {
      if (parameter(model.side) === model.run) remember({ [`threshold.${model.side}`]: String(model.threshold) });
      this.plot();
    };
    const title = this.models.length > 1 ? `Confidence ${model.side.toUpperCase()}` : "Confidence";
    const range = { type: "range", min: leastOf(model), max: 0.99, step: 0.001, value: model.threshold };
    return h("label.slider", {}, title, h("input", { ...range, oninput, onchange, "data-key": `slider ${model.side}` }), shown);
  }

  refresh() {
    const counts = this.models.map((model) => countByClass(model.tracks.filter((track) => track.confidence >= model.threshold)));
    const labels = this.classes.filter((label) => counts.some((each) => each.has(label)));
    const notes = new Set([...this.scene.notes, ...this.models.flatMap((model) => model.notes)]);
    fill(this.legendRow, h(".group", {}, labels.map((label) => this.entry(label, counts))), [...notes].map((note) => h("span.hint", {}, note)));
    fill(this.results, this.models.map((model) => this.result(model)));
    this.stage.setPanes(this.models.map((model) => this.title(model)));
  }

  /** A class in the legend, with its tracks in every run. A click hides or shows it. */
  entry(label, counts) {
    const id = `label ${label}`;
    const toggle = () => {
      if (!this.hidden.delete(id)) this.hidden.add(id);
      remember({ "option.hidden": [...this.hidden].join("\n") });
      this.refresh();
      this.plot();
    };
    const numbers = counts.map((each) => (each.get(label) ?? 0).toLocaleString("en")).join(" | ");
    return button([swatch(this.colour(label)), label, h("b", {}, numbers)], toggle,
      { className: "entry", "aria-pressed": !this.hidden.has(id), "data-key": id });
  }

  title(model) {
    const count = model.tracks.filter(this.filter(model)).length;
    const [done, total] = model.part?.map((frames) => frames.toLocaleString("en")) ?? [];
    const scope = model.part ? ` in the first ${done}${model.part[1] ? ` of ${total}` : ""} frames` : "";
    return h("div", {}, sideOf(model), ` ${model.title} · ${count.toLocaleString("en")} ${count === 1 ? "track" : "tracks"}${scope}`);
  }

  result(model) {
    const isShown = this.filter(model);
    const crossings = this.scene.lines.flatMap(({ directions }, i) => directions.map((direction) => {
      const which = { line: i + 1, direction };
      return { ...which, tracks: model.table.crossed(model.crossings, which, isShown) };
    }));
    const save = (kind) => () => this.send("save_video", { address: this.address, side: model.side, kind });
    const files = Object.entries(FILES).filter(([kind]) => crossings.length || !["lines", "crossings"].includes(kind));
    return h("section", {},
      h(".group", {}, sideOf(model), "Download", files.map(([kind, title]) => button(title, save(kind)))),
      crossings.length > 0 && crossingsTable(crossings),
      tracksTable(model.tracks.filter(isShown), this.scene.metresPerPixel, (track) => this.goTo(model, track)));
  }

  plot() {
    const runs = this.models.map((model) => ({ title: model.title, series: model.table.inView(this.filter(model), PLOTTED_FRAMES) }));
    drawCharts(this.charts, countCharts(runs, (label) => this.colour(label)), (point) => this.stage.seek(this.longest.frameAt(point.x)));
  }

  /** Show the frame in which a track begins, and mark it. */
  goTo(model, track) {
    this.chosen = model.table.tracks.get(track.id);
    this.stage.video.pause();
    this.stage.seek(track.frame);
    this.stage.element.scrollIntoView({ block: "nearest" });
  }

  openFrame(screen) {
    this.stage.video.pause();
    this.send("frame", { seconds: this.stage.seconds, screen, address: this.scene.address });
  }

  toolChanged() {
    if (this.tools.tool) this.stage.video.pause();
    this.stage.redraw();
  }

  marks(pane) {
    const model = this.models[pane];
    return model.table.marks(this.stage.index, this.filter(model));
  }

  paint(pen, pane) {
    const model = this.models[pane];
    const { table } = model;
    const frame = this.stage.index;
    if (frame >= table.frames) return;
    for (const [track, trail] of table.trails(frame, this.filter(model))) drawPath(pen, trail, `${this.colour(track.label)}aa`);
    for (const mark of this.marks(pane)) {
      const look = mark.track === this.chosen ? { colour: "#ffffff", width: 2.5 } : { colour: this.colour(mark.track.label) };
      pen.box(mark.box, { ...look, corners: mark.corners });
      const place = pen.place(mark.box);
      const side = Math.max(place[2], place[3]);
      const tag = side >= CAPTIONED_FROM ? this.caption(mark) : `#${mark.track.id}`;
      if (side >= NUMBERED_FROM && overlaps(mark.box, pen.view)) pen.tags.push([tag, look.colour, place]);
    }
    this.scene.lines.forEach((line, i) => {
      const count = (direction) => table.crossed(model.crossings, { line: i + 1, direction, until: frame }, this.filter(model)).length;
      drawLine(pen, line, table.pose(frame), `Line ${i + 1}`, line.directions.map((direction) => `${direction} ${count(direction)}`));
    });
    if (this.tools.sketch) drawPath(pen, this.tools.sketch.map((end) => project(table.pose(frame), end)), "#ffe74c", 2);
  }

  caption({ track, score, speed }) {
    return `#${track.id} ${track.label} ${speedText(speed, this.scene.metresPerPixel) || score.toFixed(2)}`;
  }

  describe(point, pane) {
    if (this.tools.tool) return { cursor: "crosshair" };
    const mark = smallestAt(this.marks(pane), point, 4 / this.stage.zoom);
    return mark ? { text: `${this.caption(mark)} · in view for ${mark.track.duration.toFixed(1)} s` } : {};
  }

  click(point, pane) {
    this.chosen = smallestAt(this.marks(pane), point, 4 / this.stage.zoom)?.track;
    this.stage.redraw();
  }

  grab(start) {
    return this.tools.grab(start, (point) => this.longest.toGround(this.stage.index, point));
  }

  stageKey(key) {
    const act = {
      " ": () => this.stage.togglePlay(),
      ",": () => this.stage.step(-1),
      ".": () => this.stage.step(1),
      Escape: () => this.tools.choose(null),
    }[key];
    act?.();
    return Boolean(act);
  }
}

const leastOf = (model) => Math.ceil(model.least * 1000) / 1000;

const sideOf = (model) => h(`b.side.side-${model.side}`, {}, model.side.toUpperCase());

function thresholdOf(model) {
  const given = parameter(model.side) === model.run ? Number(parameter(`threshold.${model.side}`) ?? NaN) : NaN;
  return given >= 0 && given <= 1 ? Math.max(given, leastOf(model)) : model.usual;
}

// The viewer of Detect, Compare and Explain: models' boxes on a stage.

import { addressWith, fading, navigate, onMove, parameter, remember } from "./address.js";
import { stacksBetter } from "./differences.js";
import { button, choices, fill, h, notice, sender, swatch } from "./dom.js";
import { smallestAt, widened } from "./geometry.js";
import { GroundReadout } from "./ground_readout.js";
import { OUTCOME_COLOURS, SIDE_COLOURS, captionOf, countBy, isDetection, marksOf, onlyIn, sidesOf } from "./marks.js";
import { player } from "./player.js";
import { saveView } from "./save_view.js";
import { Stage } from "./stage.js";

const LAYOUTS = { pair: "Side by side", both: "Overlay", a: "Only A", b: "Only B" };
const KEYS = "Arrows pan · + − zoom · F fits · , . step through the boxes";
const COLOURINGS = { outcome: "Against labels", label: "By class" };
const AS_SCORED = "Show every box that Evaluate scores, second guesses too, in place of one box for each object.";

const SUBJECT = ["dataset", "image", "a", "b", "option.boxes", "option.geometry"];

export function mount(root, trigger, Kind = Viewer) {
  const viewer = new Kind(sender(trigger)), shows = fading(root, SUBJECT);
  return {
    show(value) {
      shows(value.address);
      document.body.dataset.opened = true;
      if (value.message) fill(root, notice(value));
      else if (value.videos) fill(root, player(value, viewer.send));
      else viewer.show(value, root);
    },
  };
}

export class Viewer {
  constructor(send) {
    this.send = send;
    onMove(() => this.element.isConnected && this.follow());
    this.stage = new Stage(this);
    this.modes = h(".group");
    this.sliders = h(".group");
    this.legendRow = h(".legend");
    addEventListener("resize", () => this.scene && this.arrange());
    this.readout = new GroundReadout(this.stage);
    this.stage.element.append(this.readout.element, (this.keys = h(".key-hint")));
    this.element = h(".viewer", {}, h(".toolbar", {}, this.modes, h(".group", {}, this.sliders, saveView(this.stage, () => this.scene.address))), this.stage.element, this.legendRow);
  }

  show(scene, root) {
    if (this.element.parentNode !== root) fill(root, this.element);
    Object.assign(this, { scene, stepped: null, boxes: !scene.explains || this.boxes !== false });
    this.keys.textContent = scene.opens ? `${KEYS} · Enter explains one` : KEYS;
    this.classes = [...new Set(scene.models.flatMap((model) => model.classes))];
    this.stage.setPicture(scene.picture);
    this.readout.show(scene.ground);
    this.follow();
    if (scene.focus.box && String(scene.focus.box) !== this.focused) this.stage.focus(scene.focus.box);
    this.focused = String(scene.focus.box);
  }

  /** Take the thresholds and the way of looking from the address. */
  follow() {
    for (const model of this.scene.models.filter(({ side, run }) => parameter(side) === run)) {
      const given = Number(parameter(`threshold.${model.side}`) ?? NaN);
      model.threshold = given >= 0 && given <= 1 ? given : model.usual;
    }
    const option = (name, known) => Object.keys(known).find((key) => key === parameter(`option.${name}`)) ?? Object.keys(known)[0];
    this.layout = option("layout", LAYOUTS);
    this.colouring = option("colouring", COLOURINGS);
    this.hidden = new Set(parameter("option.hidden")?.split("\n"));
    fill(this.sliders, this.scene.models.map((model) => this.slider(model)));
    this.refresh();
  }

  /** The address of what is on screen, which is one step behind while the next scene loads. */
  get address() {
    const thresholds = this.scene.models.map((model) => [`threshold.${model.side}`, String(model.threshold)]);
    return addressWith(this.scene.address, { ...Object.fromEntries(thresholds), "option.hidden": [...this.hidden].join("\n") });
  }

  /** The user has let go of a slider. */
  thresholdChosen() {}

  slider(model) {
    const value = model.threshold, shown = h("output", {}, value.toFixed(2));
    const oninput = ({ target }) => {
      model.threshold = target.valueAsNumber;
      shown.value = target.valueAsNumber.toFixed(2);
      this.refresh();
    };
    const onchange = () => {
      if (parameter(model.side) !== model.run) return;
      remember({ [`threshold.${model.side}`]: String(model.threshold) });
      this.thresholdChosen();
    };
    const title = this.scene.models.length > 1 ? `Confidence ${model.side.toUpperCase()}` : "Confidence";
    const min = Math.ceil(model.least * 1000) / 1000;
    return h("label.slider", {}, title, h("input", { type: "range", min, max: 0.99, step: 0.001, value, oninput, onchange, "data-key": `slider ${model.side}` }), shown);
  }

  set(changes) {
    Object.assign(this, changes);
    const [layout, colouring] = [this.layout !== "pair" && this.layout, this.colouring !== "outcome" && this.colouring];
    remember({ "option.layout": layout || null, "option.colouring": colouring || null, "option.hidden": [...this.hidden].join("\n") });
    this.refresh();
  }

  refresh() {
    const { models, labels, explains, candidates } = this.scene;
    const paired = models.length > 1 && !explains;
    this.shownLayout = paired ? this.layout : "pair";
    this.judged = Boolean(labels) && this.colouring === "outcome" && this.shownLayout !== "both";
    const [a, b] = models.map((m) => marksOf(m, m.threshold, this.judged ? labels : null));
    const groups = { pair: () => [a, b].filter(Boolean), both: () => [[...a, ...b]], a: () => [onlyIn(a, b)], b: () => [onlyIn(b, a)] };
    const all = groups[this.shownLayout]();
    this.marks = all.map((marks) => marks.filter((mark) => !this.hidden.has(`label ${mark.label}`) && !this.hidden.has(`outcome ${mark.outcome}`)));
    fill(this.modes,
      paired && choices(LAYOUTS, this.layout, (layout) => this.set({ layout })),
      labels && this.shownLayout !== "both" && choices(COLOURINGS, this.colouring, (colouring) => this.set({ colouring })),
      labels && button("As scored", () => navigate({ "option.boxes": candidates ? null : "scored" }), { title: AS_SCORED, "aria-pressed": candidates, "data-key": "scored" }),
      explains && button("Boxes", () => this.set({ boxes: !this.boxes }), { "aria-pressed": this.boxes, "data-key": "boxes" }),
      this.scene.opens === "explain" && this.focusButtons());
    this.showLegend(this.shownLayout === "both" ? [a, b] : all);
    this.compare(a, b);
    this.stage.setPanes(this.marks.map((marks, pane) => this.title(marks, pane)));
    this.stage.element.classList.toggle("paired", this.marks.length > 1);
    this.arrange();
  }

  showLegend(counted) {
    fill(this.legendRow, this.judged && this.entries(counted, "outcome"), this.entries(counted.map((m) => m.filter(isDetection)), "label"), this.notes());
  }

  notes() {
    const scored = this.scene.candidates ? ["Every box that Evaluate scores, so one object may have several."] : [];
    return [...scored, ...this.scene.notes].map((note) => h("span.hint", {}, note));
  }

  /** Both sides' marks are known. */
  compare(a, b) {}

  /** Two panes take the picture's shape, side by side or one above the other. */
  arrange() {
    const { picture, explains } = this.scene, { element } = this.stage, paired = this.marks.length > 1;
    const stacked = paired && !explains && stacksBetter(picture, element.clientWidth, parseFloat(getComputedStyle(element).maxHeight));
    element.classList.toggle("stacked", stacked);
    element.style.setProperty("--shape", (picture.width / picture.height) * (stacked ? 0.5 : 2));
  }

  toggle(id) {
    if (!this.hidden.delete(id)) this.hidden.add(id);
    this.set({});
  }

  focusButtons() {
    return button("Fix labels", () => {
      const [x, y, reach] = [this.stage.x, this.stage.y, 65 / this.stage.zoom];
      const focus = this.stage.fitted ? {} : { box: [x - reach, y - reach, x + reach, y + reach] };
      this.send("open", { screen: "annotate", focus, address: this.address });
    }, { "data-key": "fix" });
  }

  /** The legend's entries, each with its count in every pane. A click hides or shows it. */
  entries(panes, key) {
    const counts = panes.map((marks) => countBy(marks, key));
    const names = (key === "label" ? this.classes : Object.keys(OUTCOME_COLOURS)).filter((name) => counts.some((c) => c.has(name)));
    const coloured = key === "outcome" || !(this.judged || this.shownLayout === "both");
    return h(".group", {}, names.map((name) => {
      const id = `${key} ${name}`, toggle = () => this.toggle(id);
      const colour = key === "outcome" ? OUTCOME_COLOURS[name] : this.classColour(name);
      const text = [coloured && swatch(colour), name, h("b", {}, counts.map((c) => (c.get(name) ?? 0).toLocaleString("en")).join(" | "))];
      return button(text, toggle, { className: "entry", "aria-pressed": !this.hidden.has(id), "data-key": id });
    }));
  }

  title(marks, pane) {
    const { models } = this.scene, layout = this.shownLayout;
    const owners = layout === "both" ? models : [models[{ pair: pane, a: 0, b: 1 }[layout]]];
    return owners.map((model) => {
      const count = marks.filter((mark) => mark.model === model && isDetection(mark)).length.toLocaleString("en");
      const what = layout === "a" || layout === "b" ? `${count} boxes that the other lacks` : `${count} boxes`;
      return h("div", {}, h(`b.side.side-${model.side}`, {}, model.side.toUpperCase()), ` ${model.title} · `, this.caption(model) ?? what);
    });
  }

  /** What a pane's title says in place of its count, if anything. */
  caption(model) {}

  classColour(name) {
    return this.scene.palette[this.classes.indexOf(name) % this.scene.palette.length];
  }

  paint(pen, pane) {
    this.readout.update();
    const { regions, explains } = this.scene, focus = this.stepped ?? this.scene.focus;
    for (const region of this.judged && !explains ? regions : []) pen.box(region, { colour: "#a8b3c466", wash: "#0f172a66" });
    for (const mark of this.boxes ? this.marks[pane] : []) pen.box(mark.box, this.lookOf(mark));
    if (!focus.box) return;
    const margin = 5 / pen.zoom, turned = this.marks.flat().find(({ box, corners }) => corners && focus.box.slice(0, 4).every((side, i) => side === box[i]));
    pen.box(focus.box.map((side, i) => side + (i < 2 ? -margin : margin)), { colour: "#ffffff", width: 2, corners: turned && widened(turned.corners, margin) });
  }

  lookOf(mark) {
    const { explains } = this.scene, bySide = this.shownLayout === "both" && SIDE_COLOURS[mark.model.side];
    const colour = bySide || (this.judged ? OUTCOME_COLOURS[mark.outcome] : this.classColour(mark.label));
    return { colour: explains ? `${colour}99` : colour, dashed: !isDetection(mark), tag: !explains && captionOf(mark), corners: mark.corners };
  }

  markAt(point, pane) {
    return smallestAt(this.marks[pane], point, 4 / this.stage.zoom);
  }

  describe(point, pane) {
    this.readout.pointAt(point);
    const mark = this.markAt(point, pane);
    if (!mark) return {};
    const size = `${sidesOf(mark).map(Math.round).join("×")} px`;
    const parts = [captionOf(mark), isDetection(mark) && mark.outcome, size, this.scene.opens && "click to explain"];
    return { text: parts.filter(Boolean).join(" · "), cursor: this.scene.opens && "pointer" };
  }

  click(point, pane) {
    this.explain(this.markAt(point, pane));
  }

  /** Through the last pane's boxes from the top down, so that no mouse is needed. */
  stageKey(key) {
    const step = { ",": -1, ".": 1 }[key], marks = this.marks.at(-1).toSorted((a, b) => a.box[1] - b.box[1]);
    if (key === "Enter") this.explain(this.stepped);
    if (step && marks.length) {
      const here = marks.indexOf(this.stepped);
      this.stepped = marks.at(here < 0 ? Math.min(step, 0) : (here + step) % marks.length);
      this.stage.focus(this.stepped.box);
    }
    return step || key === "Enter";
  }

  explain(mark) {
    const { opens, explains } = this.scene;
    if (!mark || !opens) return;
    const focus = { box: mark.box.slice(0, 4), label: mark.label };
    // Someone who has zoomed in already is looking at the right place.
    if (explains && !this.stage.fitted) this.focused = String(focus.box);
    this.send("open", { screen: opens, focus, address: this.address });
  }
}

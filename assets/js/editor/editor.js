// The label editor: it holds the open image and the selection, and joins the other parts.

import { addressWith } from "../address.js";
import { button, fill, h, notice, request, sender } from "../dom.js";
import { saveView } from "../save_view.js";
import { Stage } from "../stage.js";
import { ClassList } from "./classes.js";
import { Commands } from "./commands.js";
import { Gestures } from "./gestures.js";
import { History } from "./history.js";
import { actionFor, KEYS } from "./keys.js";
import { Proposals } from "./proposals.js";
import { Review } from "./review.js";
import { shapeIou } from "./shapes.js";
import { Sheet } from "./sheet.js";
import { Sidebar } from "./sidebar.js";
import { TOOLS } from "./tools.js";

const NAMELESS = { region: "ignored region", other: "others" };
const ORIENTED = "nadir-oriented ";

/** Whether two of the server's answers agree on which classes are merged or removed. */
const sameMerges = (a, b) => JSON.stringify(a.merged) === JSON.stringify(b.merged);

export function mount(root, trigger) {
  const editor = new Editor(root, sender(trigger));
  return { show: (value) => editor.show(value) };
}

class Editor {
  constructor(root, send) {
    Object.assign(this, { root, send, selected: new Set(), classes: [], echoes: [], complaint: null });
    Object.assign(this, { commands: new Commands(this), proposals: new Proposals(this), review: new Review(this) });
    Object.assign(this, { history: new History(this), classList: new ClassList(this) });
    this.gestures = new Gestures(this);
    this.stage = new Stage(this.gestures);
    this.stage.setPanes([null]);
    this.stage.element.addEventListener("pointerleave", () => (this.gestures.pointer = null));
    this.oriented = false;
    this.mode = null;
    this.tools = TOOLS.map((Tool) => new Tool(this));
    this.modes = this.tools.flatMap((tool) => tool.mode ?? []);
    const modeKeys = this.modes.map((mode) => [mode.key.toUpperCase(), mode.title, { [mode.key]: () => this.toggleMode(mode) }]);
    this.keys = [...KEYS, ...modeKeys, ...this.tools.flatMap((tool) => tool.keys ?? [])];
    this.saveMenu = saveView(this.stage, () => addressWith(location.search, { image: this.image.name }));
    // Handles do not belong in the picture.
    this.saveMenu.addEventListener("toggle", () => this.saveMenu.open && this.select([]));
    this.sidebar = new Sidebar(this);
    [this.toolbar, this.banners] = [h(".toolbar"), h(".banners")];
    this.element = h(".editor", {}, h("div", {}, this.toolbar, this.stage.element, this.banners), this.sidebar.element);
    this.changed = (sheet) => {
      const shown = sheet.key === this.sheet?.key;
      // A recovered draft of the open image has been saved.
      if (shown && sheet.isSaved && this.sheet.isSaved && sheet.base > this.sheet.base) this.sheet = sheet;
      if (sheet.summary && sheet.place.source === this.source && this.image) {
        if (shown && sheet.isSaved && !sameMerges(sheet.summary, this.image)) this.classList.changedElsewhere();
        const { tally, outdated } = sheet.summary;
        Object.assign(this.image, shown ? { tally, outdated } : { tally });
        sheet.summary = null;
        dispatchEvent(new Event("nadir-labels"));
      }
      this.refresh();
    };
    for (const kind of ["keydown", "keyup"]) addEventListener(kind, (event) => this.key(event));
    addEventListener("blur", () => (this.spaceHeld = false));
    Sheet.recover(this.changed);
  }

  get labels() {
    return this.sheet.edit.labels;
  }

  get selectedLabels() {
    return [...this.selected].filter((thing) => thing.role);
  }

  get selectedProposals() {
    return [...this.selected].filter((thing) => !thing.role);
  }

  async show(value) {
    if (value.message) return fill(this.root, notice(value));
    if (value.review) return this.attempt(() => this.review.start(value.review));
    if (value.source !== this.source) Object.assign(this, { currentClass: undefined, echoes: [] }).review.clear();
    Object.assign(this, { source: value.source, run: value.run, model: value.model, palette: value.palette });
    // The page confirms each move that was made here, by which time the editor may be further on.
    const echo = this.echoes.indexOf(value.image);
    if (echo >= 0) return this.echoes.splice(0, echo + 1);
    try {
      await this.open(value.image);
      if (value.focus.box) this.focus(value.focus);
    } catch (error) {
      const goOn = () => this.visit(value.image, 1).catch((failure) => fill(this.root, notice(failure)));
      fill(this.root, notice({ message: error.message, action: "Next image" }, goOn));
    }
  }

  /** Zoom to an object that another screen showed, and select its label. */
  focus({ box, label }) {
    this.stage.focus(box);
    const fit = (each) => shapeIou({ box: each.box }, { box });
    if (label) this.select(this.labels.filter((each) => fit(each) >= 0.5).sort((a, b) => fit(b) - fit(a)).slice(0, 1));
  }

  /** With a step, images that cannot be read are passed over in that direction. Gives whether it is still wanted. */
  async open(name, step = 0) {
    const asked = (this.wanted = { source: this.source, name, step }), image = await request("editor/image", asked);
    if (this.wanted !== asked) return false;
    const fresh = Sheet.open({ source: asked.source, name: image.name, id: image.id }, image, this.changed);
    // Coming back to an unchanged image keeps its undo history.
    const unchanged = this.sheet?.key === fresh.key && this.sheet.base >= fresh.base && this.sheet.seen === fresh.seen && !this.sheet.isStale
      && sameMerges(image, this.image);
    if (!unchanged) this.sheet = fresh;
    Object.assign(this, { image, classes: image.classes, complaint: image.passed });
    if (this.currentClass !== null && !this.classes.some(({ key }) => key === this.currentClass)) this.currentClass = this.classes[0]?.key;
    this.oriented = JSON.parse(localStorage.getItem(ORIENTED + image.dataset)) ?? image.oriented;
    this.gestures.drawing.cancel();
    if (!this.element.isConnected) fill(this.root, this.element);
    this.stage.setPicture(image.picture);
    this.proposals.opened();
    for (const tool of this.tools) tool.opened?.();
    this.refresh();
    return true;
  }

  /** Load the image anew, without its undo history or proposals, which may name classes that are gone. */
  async reopen() {
    this.sheet.isStale = true;
    this.proposals.forget();
    this.review.clear();
    dispatchEvent(new Event("nadir-labels"));
    await this.visit(this.sheet.place.name, 1);
  }

  async visit(name, step = 0) {
    const before = this.element.isConnected && this.sheet.place.name;
    if (!(await this.open(name, step)) || this.image.name === before) return;
    this.echoes.push(this.image.name);
    this.send("open", { image: this.image.name });
  }

  /** The choice is remembered for the dataset. */
  toggleOriented() {
    this.oriented = !this.oriented;
    this.gestures.drawing.cancel();
    this.refresh();
    localStorage.setItem(ORIENTED + this.image.dataset, this.oriented);
  }

  undo() {
    if (this.gestures.drawing.cancel()) return;
    return this.review.ownsUndo ? this.review.back() : this.sheet.undo();
  }

  /** Gives whether the image is now done, which any tool may prevent. */
  async markDone() {
    const { sheet } = this;
    for (const tool of sheet.edit.done ? [] : this.tools) {
      if (tool.beforeDone && !(await tool.beforeDone())) return false;
    }
    if (sheet !== this.sheet) return false;
    this.commands.setDone(true);
    return true;
  }

  async finish() {
    if (await this.markDone()) await this.visit(this.image.next, 1);
  }

  /** Give the pointer to a tool's mode, or with null to drawing. */
  setMode(mode) {
    this.mode = mode;
    this.gestures.drawing.cancel();
    this.refresh();
  }

  toggleMode(mode) {
    this.setMode(this.mode === mode ? null : mode);
  }

  escape() {
    if (this.gestures.drawing.cancel() || this.history.close() || this.tools.some((tool) => tool.escape?.()) || this.review.end()) return;
    if (this.mode) this.setMode(null);
    else this.select([]);
  }

  select(things) {
    Object.assign(this, { selected: new Set(things), justDrawn: false });
    this.refresh();
  }

  /** Through the proposals if there are any, and otherwise the labels, from the top down. */
  stepSelection(step) {
    const things = [...(this.proposals.shown.length ? this.proposals.shown : this.labels)].sort((a, b) => a.box[1] - b.box[1]);
    const here = things.findIndex((thing) => this.selected.has(thing));
    const thing = things.at(here < 0 ? Math.min(step, 0) : (here + step) % things.length);
    if (thing) this.select([thing]), this.stage.focus(thing.box);
  }

  nameOf(label) {
    return this.classes.find(({ key }) => key === label.class)?.name ?? NAMELESS[label.role] ?? label.class;
  }

  colourOf(key) {
    const index = this.classes.findIndex((each) => each.key === key);
    return index < 0 ? "#a8b3c4" : this.palette[index % this.palette.length];
  }

  /** The class of this name, also if it has since been renamed. It is added if there is none. */
  async keyFor(name) {
    const known = this.classes.find((each) => each.name === name) ?? this.classes.find((each) => each.key === name);
    const key = known?.key ?? (await this.classList.name(name));
    this.currentClass ??= key;
    return key;
  }

  key(event) {
    if (!this.element.offsetParent || event.target.closest("dialog")) return;
    if (event.key === " ") return this.space(event);
    const action = event.type === "keydown" && !this.stage.drag && actionFor(event, this.keys);
    if (!action) return;
    event.preventDefault();
    if (event.key !== "Escape") this.history.close();
    this.attempt(() => action(this));
  }

  /** Space pans. It still presses a control that has the focus, unless the pointer is on the image. */
  space(event) {
    const typing = event.target.closest("input:not([type=checkbox], [type=range]), textarea");
    this.spaceHeld = event.type === "keydown";
    if (!typing && (this.gestures.pointer || !event.target.closest("input, button, summary, select"))) event.preventDefault();
  }

  async attempt(action) {
    this.complaint = null;
    try {
      await action();
    } catch (error) {
      this.complain(error.message);
    }
  }

  complain(text) {
    this.complaint = text;
    this.refresh();
  }

  refresh() {
    if (!this.sheet) return;
    this.proposals.refresh();
    const present = new Set([...this.labels, ...this.proposals.shown]);
    this.selected = new Set([...this.selected].filter((thing) => present.has(thing)));
    for (const tool of this.tools) tool.refresh?.();
    this.refreshToolbar();
    fill(this.banners, Sheet.troubled.map((sheet) => this.trouble(sheet)), this.outdated(),
      this.complaint && h(".banner", { role: "status" }, this.complaint, button("Close", () => this.complain(null))), this.review.banner(),
      this.history.banner(), this.classList.banner(), this.tools.map((tool) => tool.banner?.()));
    this.sidebar.refresh();
    this.stage.redraw();
  }

  refreshToolbar() {
    const { sheet, image } = this, { done } = sheet.edit;
    const status = done ? "done" : sheet.base || sheet.undone.length ? "in progress" : image.status;
    const saving = sheet.problem ? "Not saved" : !sheet.isSaved ? "Saving…" : sheet.base ? `Saved as revision ${sheet.base}` : "No edits";
    const action = (text, act, properties) => button(text, () => this.attempt(act), { "data-key": text, ...properties });
    fill(this.toolbar,
      h(".group", {},
        h("span.status", { "data-status": status }, status),
        done ? action("Reopen", () => this.commands.setDone(false)) : action("Mark done", () => this.markDone(), { className: "primary" }),
        action("Undo", () => this.undo(), { disabled: !sheet.undone.length && !this.review.ownsUndo }), action("Redo", () => sheet.redo(), { disabled: !sheet.redone.length }),
        action("Oriented", () => this.toggleOriented(), { "aria-pressed": this.oriented, title: "Draw oriented boxes, by three clicks or a drag along the axis. Key: Z" }),
        this.modes.map((mode) => action(mode.title, () => this.toggleMode(mode), { "aria-pressed": mode === this.mode, title: `Key: ${mode.key.toUpperCase()}` })),
        action("Review queue", () => this.send("review")), h("span.hint.saving", { role: "status" }, saving)));
    fill(this.sidebar.tally, Object.entries(image.tally).filter(([, count]) => count).map(([name, count]) => `${count.toLocaleString("en")} ${name}`).join(" · "));
  }

  trouble(sheet) {
    const settle = (keepOwn) => () => this.attempt(() => sheet.settle(keepOwn));
    const advice = sheet.inConflict ? "Both versions will be kept in the history."
      : `Your edits are kept in this browser${sheet.isRefused ? "" : ", and will be sent again"}.`;
    return h(".banner.danger", { role: "alert" },
      h("span", {}, h("b", {}, `${sheet.place.name} is not saved. `), `${sheet.problem.message} ${advice}`),
      sheet.inConflict && h(".group", {}, button("Keep mine", settle(true)), button("Take theirs", settle(false))),
      sheet.isRefused && h(".group", {}, button("Try again", () => sheet.flush()), button("Discard them", () => this.attempt(() => this.discard(sheet)))));
  }

  async discard(sheet) {
    sheet.discard();
    // Its undo history leads to what was refused, so it is never shown again.
    Object.assign(sheet, { base: -1, isStale: true });
    await this.visit(this.sheet.place.name, 1);
  }

  /** The choice between an edit and files that were changed after it, or the way to the next such image. */
  outdated() {
    const { sheet, image } = this, { change, others } = image.outdated;
    const choose = (text, keep) => button(text, () => this.attempt(async () => {
      await request("editor/settle", sheet.place, { keep });
      await this.open(sheet.place.name);
    }), { disabled: !sheet.isSaved });
    if (change) {
      return h(".banner.danger", { role: "alert" },
        h("span", {}, h("b", {}, `${change} `), "Your edit is shown and used, and stays in the history either way."),
        h(".group", {}, choose("Keep my edit", true), choose("Use the files", false)));
    }
    const close = () => ((this.closed = JSON.stringify(others)), this.refresh());
    return others && JSON.stringify(others) !== this.closed && h(".banner", { role: "status" }, others.text,
      h(".group", {}, button("Show", () => this.attempt(() => this.visit(others.first))), button("Close", close)));
  }
}

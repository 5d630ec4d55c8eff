// Learning while the user labels: each finished region starts a round, whose proposals replace the last.

import { button, fill, h, request } from "../dom.js";
import { centredIn, checkInWords, counted } from "./teaching_counts.js";
import { isOwnClass, Regions } from "./teaching_regions.js";

const SOURCE = "teaching";
const PAUSE = 1200;
const SUGGESTED = "#facc15";
const ONCE_DONE = "Once it is done, whatever has no label counts as background.";

export class Teaching {
  /** @param {any} editor */
  constructor(editor) {
    this.editor = editor;
    this.regions = new Regions(editor, () => request("editor/teaching/warm", {}, {}).catch(() => null));
    this.mode = this.regions.mode;
    /** @type {import("./tools.js").KeyRow[]} */
    this.keys = [
      ["K", "Finish the open region", { k: () => this.regions.finish() }],
      ["L", "Open the suggested region", { l: () => this.visitSuggestion() }],
    ];
    this.section = h("section.teaching", { "aria-label": "Learning" });
    /** @type {any} What the server last said about the dataset's learning. */
    this.state = null;
    /** @type {any} The last model's boxes on the open image. */
    this.answer = null;
    /** @type {string | null} The image, round and classes whose boxes were last asked for. */
    this.asked = null;
    this.isProposing = false;
    this.note = "";
    this.updates = 0;
    this.sheetKey = "";
    this.source = "";
    /** @type {number[][] | undefined} */
    this.known = undefined;
    /** @type {unknown} The editor's classes, which every change to them replaces. */
    this.classes = undefined;
    /** @type {ReturnType<typeof setTimeout> | undefined} */
    this.timer = undefined;
    // Another tab may have taught it meanwhile.
    addEventListener("focus", () => editor.sheet && editor.element.offsetParent && this.update());
  }

  opened() {
    const { sheet, source, classes, proposals } = this.editor;
    if (source !== this.source) Object.assign(this, { source, state: null, note: "" });
    if (sheet.key !== this.sheetKey) this.regions.open = null;
    // The editor drops all offers when another image opens, and when classes are merged or removed.
    if (!proposals.offers.has(SOURCE)) Object.assign(this, { answer: null, asked: null, isProposing: false });
    Object.assign(this, { sheetKey: sheet.key, known: sheet.edit.finished, classes });
    this.update();
  }

  refresh() {
    const { sheet, classes } = this.editor;
    if (sheet.edit.finished !== this.known || classes !== this.classes) {
      Object.assign(this, { known: sheet.edit.finished, classes });
      queueMicrotask(() => {
        this.offer();
        this.update();
      });
    }
    this.show();
  }

  /** Have the server act, by default on the regions as they are now, and follow it while it works. */
  async update(action = "update", body = {}) {
    const { sheet, run } = this.editor;
    const turn = ++this.updates;
    clearTimeout(this.timer);
    try {
      await sheet.saved();
      const state = await request(`editor/teaching/${action}`, { ...sheet.place, run }, body);
      if (state.kept) this.note = keptInWords(state.kept);
      if (turn !== this.updates) return;
      this.state = state;
    } catch (error) {
      if (action !== "update") this.note = /** @type {Error} */ (error).message;
    }
    if (turn !== this.updates) return;
    if (this.state?.job?.is_active) this.timer = setTimeout(() => this.update(), PAUSE);
    this.load();
    this.show();
  }

  /** Fetch the last model's boxes, unless they are here or on their way. */
  async load(again = false) {
    const { sheet, stage, classes } = this.editor;
    const round = this.state?.round;
    const asked = JSON.stringify([sheet.key, round?.number, classes]);
    if (!round || (asked === this.asked && !again)) return;
    Object.assign(this, { asked, isProposing: true }).show();
    const answer = await request("editor/teaching/proposals", { ...sheet.place, x: stage.x, y: stage.y }).catch((error) => ({ error }));
    if (asked !== this.asked) return;
    this.isProposing = false;
    if (answer.error) Object.assign(this, { asked: null, note: answer.error.message });
    else this.answer = { ...answer, number: round.number };
    this.offer();
    this.show();
  }

  /** In a finished region the user has had the last word. */
  offer() {
    if (!this.answer) return;
    const { model, threshold, boxes, number } = this.answer;
    const answered = new Set(centredIn(boxes, this.regions.finished));
    const open = boxes.filter((/** @type {any} */ box) => !answered.has(box));
    this.editor.proposals.offer(SOURCE, { model, threshold, boxes: open, title: `your regions, round ${number}` });
  }

  /** @returns {number[] | null} */
  get suggestion() {
    const box = this.answer?.suggestion;
    return box && !this.editor.sheet.edit.done && !centredIn([{ box }], this.regions.finished).length ? box : null;
  }

  visitSuggestion() {
    if (this.suggestion) this.regions.visit(this.suggestion);
    else this.editor.complain("No region is suggested now; press G and drag one.");
  }

  show() {
    const { job, round, regions } = this.state ?? {};
    const shown = JSON.stringify([this.state, this.note, this.isProposing, this.suggestion, this.count(), this.answer?.frame]);
    // Building it again between a press and its release would lose the click.
    if (shown === this.section.dataset.shown) return;
    this.section.dataset.shown = shown;
    const hint = (/** @type {string} */ text) => text && h("p.hint", {}, text);
    if (!round && !job) {
      const advice = regions ? "Finish a region that has objects." : "Label a corner, get the rest: press G and drag around a dozen or more objects.";
      return fill(this.section, hint(advice));
    }
    fill(this.section,
      this.activity(),
      hint(job?.problem),
      hint(round?.check && checkInWords(round.check)),
      this.count() && h("p.count", {}, this.count()),
      this.suggestion && this.action("Open the suggested region", () => this.visitSuggestion()),
      this.answer?.frame && this.action("Propose around this view", () => this.load(true)),
      round && !job?.is_active && h(".group", {},
        this.action("Keep the model", () => this.update("keep", { old_classes: false })),
        this.action("With its first classes", () => this.update("keep", { old_classes: true }),
          `Keep a model that also finds the classes of ${round.start}, though less well. It takes a few minutes.`)),
      hint(this.note || (job?.kept && keptInWords(job.kept))));
  }

  activity() {
    const { job, round } = this.state;
    if (job?.is_active) {
      const text = job.kind === "keep" ? "Training the model to keep…" : "Learning…";
      return h(".field", { role: "status" }, text, h("progress", { value: job.share }), this.action("Stop", () => this.update("cancel")));
    }
    const learned = round ? `Learned from ${counted(round.regions, "region")}` : "Nothing learned yet";
    const text = this.isProposing ? "Looking for the rest…" : job?.state === "cancelled" ? `Stopped. ${learned}` : learned;
    return h(".field", { role: "status" }, h("b", {}, text), this.action("Learn again", () => this.update("learn")));
  }

  /** The image's labels and the taught model's proposals together. */
  count() {
    const { proposals, labels } = this.editor;
    if (proposals.current?.source !== SOURCE || !proposals.wanted || this.answer?.frame) return "";
    const taught = new Set(this.answer?.classes);
    const labelled = labels.filter((/** @type {any} */ label) => taught.has(label.class)).length;
    const proposed = proposals.shown.length;
    return `Count: ${(labelled + proposed).toLocaleString("en")}, of which ${labelled} labelled and ${proposed} proposed.`;
  }

  /**
   * @param {string} text
   * @param {() => unknown} act
   */
  action(text, act, title = "") {
    const onclick = () => {
      this.note = "";
      this.editor.attempt(act);
    };
    return button(text, onclick, { "data-key": text, title });
  }

  banner() {
    return this.regions.banner();
  }

  escape() {
    return !this.editor.mode && !this.editor.selected.size && this.regions.close();
  }

  /** @param {any} pen */
  paint(pen) {
    this.regions.paint(pen);
    if (this.answer?.frame) pen.box(this.answer.frame, { colour: "#94a3b8", dashed: true });
    if (this.suggestion && !this.regions.open) pen.box(this.suggestion, { colour: SUGGESTED, width: 2, dashed: true });
  }

  /** Objects left as proposals in a done image would be scored and taught as background. */
  async beforeDone() {
    if (this.regions.finished.length && (!this.answer || this.answer.frame)) {
      const question = `The model has not searched all of this image outside your regions. ${ONCE_DONE}`;
      if (!(await ask(question, ["Go back", "All of it is labelled"]))) return false;
    }
    const confident = this.confident();
    if (!confident.length) return true;
    const answer = await ask(
      `This image has ${counted(confident.length, "confident proposal")} that you have not answered. ${ONCE_DONE}`,
      ["Go back", "Mark done without them", "Accept them and mark done"]);
    if (answer === 2) await this.editor.proposals.accept(confident);
    return answer > 0;
  }

  /** @returns {any[]} The unanswered proposals that are likely objects. The taught model's count even while hidden. */
  confident() {
    const { proposals } = this.editor;
    const { current } = proposals;
    const standing = current?.source === SOURCE ? proposals.unanswered(current.boxes) : proposals.shown;
    const least = Math.max(current?.threshold, proposals.threshold);
    return standing.filter((/** @type {any} */ proposal) => proposal.confidence >= least && isOwnClass(this.editor, proposal));
  }
}

/** @param {string} name */
function keptInWords(name) {
  return `It is in the Library as “${name}”.`;
}

/**
 * Show a dialog, and give the index of the answer. Closing it is the first.
 * @param {string} question
 * @param {string[]} answers
 * @returns {Promise<number>}
 */
function ask(question, answers) {
  return new Promise((resolve) => {
    const onclose = () => {
      dialog.remove();
      resolve(Number(dialog.returnValue));
    };
    const buttons = answers.map((answer, i) => button(answer, () => dialog.close(String(i))));
    const dialog = /** @type {HTMLDialogElement} */ (h("dialog.nadir", { onclose }, h("p", {}, question), h(".group", {}, buttons)));
    document.querySelector(".gradio-container")?.append(dialog);
    dialog.showModal();
  });
}

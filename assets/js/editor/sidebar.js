// The editor's controls: classes, the selection's attributes, proposals, history and keys.

import { button, choices, fill, h, swatch } from "../dom.js";
import { countBy } from "../marks.js";
import { OCCLUSIONS } from "./gestures.js";

export class Sidebar {
  constructor(editor) {
    this.editor = editor;
    [this.classes, this.selection, this.offer, this.offerActions] = [h(".classes"), h("div"), h("div"), h("div")];
    this.name = h("input", { type: "text", "aria-label": "Class name", onkeydown: (event) => this.typed(event), onblur: () => this.reset() });
    const oninput = ({ target }) => ((editor.proposals.threshold = target.valueAsNumber), editor.refresh());
    this.slider = h("input", { type: "range", min: 0.05, max: 0.99, step: 0.001, oninput, onpointerup: () => this.slider.blur() });
    this.threshold = h("label.slider", {}, "Confidence", this.slider, h("output"));
    const keys = h("dl.keys", {}, editor.keys.map(([key, meaning]) => [h("dt", {}, key), h("dd", {}, meaning)]));
    this.tally = h("p.hint");
    this.element = h("aside", {}, this.tally,
      h("section", {}, this.classes, this.name), this.selection, editor.tools.map((tool) => tool.section),
      h("section", {}, this.offer, this.threshold, this.offerActions),
      editor.classList.element, editor.history.element, h(".field", {}, "A picture of what is in sight", editor.saveMenu),
      h("details", { open: true }, h("summary", {}, "Keys"), keys));
    this.reset();
  }

  reset() {
    this.renaming = null;
    Object.assign(this.name, { value: "", placeholder: "New class, then Enter" });
  }

  /** With a key, to rename that class. */
  askForClass(key = null) {
    this.name.focus();
    this.renaming = key;
    if (key) Object.assign(this.name, { value: this.editor.nameOf({ class: key }) }).select();
  }

  typed(event) {
    if (!["Enter", "Escape"].includes(event.key)) return;
    const [{ editor, renaming }, name] = [this, this.name.value];
    event.stopPropagation();
    editor.stage.element.focus({ preventScroll: true });
    if (event.key === "Escape") return;
    editor.attempt(async () => {
      editor.currentClass = await editor.classList.name(name, renaming);
      editor.refresh();
    });
  }

  refresh() {
    this.refreshClasses();
    this.refreshSelection();
    this.refreshProposals();
    this.editor.classList.refresh();
    this.editor.history.refresh();
  }

  refreshClasses() {
    const { editor } = this, counts = countBy(editor.labels.filter((label) => label.role !== "other"), "class");
    const entry = (key, name, shortcut) =>
      button([h("kbd", {}, shortcut), swatch(editor.colourOf(key)), h("span", {}, name), h("b", {}, counts.get(key) ?? "")],
        () => editor.commands.setClass(key),
        { "aria-pressed": key === editor.currentClass, "data-key": `class ${key}`, title: name });
    fill(this.classes, editor.classes.map(({ key, name }, i) => entry(key, name, i < 10 ? (i + 1) % 10 : "")), entry(null, "ignored region", "I"));
  }

  refreshSelection() {
    const { selectedLabels: labels, commands } = this.editor;
    const row = (title, name, options) => {
      const shared = labels.every((label) => label[name] === labels[0][name]) && String(labels[0][name]);
      return h(".field", {}, title, choices({ ...options }, shared, (value) => commands.set(name, Number(value))));
    };
    fill(this.selection, labels.length > 0 && h("section", {},
      h(".field", {}, h("b", {}, `${labels.length} selected`), button("Delete", () => commands.remove())),
      row("Occlusion", "occlusion", OCCLUSIONS), row("Truncated", "truncation", ["no", "yes"])));
  }

  refreshProposals() {
    const { editor } = this, { proposals, selectedProposals } = editor, ready = proposals.wanted && !proposals.status;
    const check = (text, checked, onchange, key) => h("label", {}, h("input", { type: "checkbox", checked, onchange, "data-key": key }), text);
    fill(this.offer, proposals.title ? check(`Proposals from ${proposals.title}`, proposals.wanted, () => proposals.toggle(), "proposals")
      : h("p.hint", {}, "Choose a model at the top of the page for proposals."),
      proposals.wanted && proposals.status && h("p.hint", {}, proposals.status));
    this.threshold.hidden = !ready;
    this.slider.value = proposals.threshold;
    this.threshold.lastChild.value = proposals.threshold?.toFixed(2);
    const some = selectedProposals.length ? selectedProposals : proposals.shown;
    const which = selectedProposals.length ? `${some.length} selected` : `all ${some.length}`;
    fill(this.offerActions, ready && [
      h(".group", {},
        button(`Accept ${which}`, () => editor.attempt(() => proposals.accept(some)), { className: "primary", disabled: !some.length }),
        button("Reject", () => proposals.reject(some), { disabled: !some.length })),
      check("Give them the chosen class", proposals.ownClass, ({ target }) => (proposals.ownClass = target.checked), "own class"),
    ]);
  }
}

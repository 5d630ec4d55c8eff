// Changing the dataset's classes: adding, renaming, merging and removing, and their history.

import { button, fill, h, request } from "../dom.js";
import { titleOf } from "./history.js";

export class ClassList {
  /** @param {any} editor */
  constructor(editor) {
    this.editor = editor;
    /** @type {{ text: string, before: number, source: string } | null} The last merge or removal. */
    this.last = null;
    this.rows = h(".class-rows");
    this.revisions = h(".revisions");
    this.element = h("details", { ontoggle: () => this.refresh() }, h("summary", {}, "Edit classes"), this.rows, this.revisions);
  }

  /**
   * Add a class, or rename the one with a key. Gives its key.
   * @param {string} name
   * @param {string | null} key
   * @returns {Promise<string>}
   */
  async name(name, key = null) {
    const answer = await request("editor/class", { source: this.editor.source, key }, { name });
    this.last = null;
    this.editor.classes = answer.classes;
    // The model's proposals are asked for again, to get the new name.
    if (key) this.editor.proposals.asked = null;
    this.editor.refresh();
    return answer.key;
  }

  /**
   * Merge a class into another, or with null remove it and its labels.
   * @param {string} key
   * @param {string | null} into
   */
  async merge(key, into) {
    const { editor } = this;
    const { source } = editor;
    await this.settled();
    this.last = { ...(await request("editor/class/merge", { source, key }, { into })), source };
    if (editor.currentClass === key) editor.currentClass = into ?? undefined;
    await editor.reopen();
  }

  /** @param {number} number */
  async restore(number) {
    await this.settled();
    await request("editor/class/restore", { source: this.editor.source }, { number });
    this.last = null;
    await this.editor.reopen();
  }

  /** Catch up with a merge, a removal or a restoration that another tab made. */
  changedElsewhere() {
    const { editor } = this;
    return editor.attempt(async () => {
      await editor.reopen();
      editor.complain("The classes were merged, removed or restored in another tab, so this image was loaded again.");
    });
  }

  /** The image is loaded again afterwards, so its own changes must be on the server first. */
  async settled() {
    const { sheet } = this.editor;
    if (sheet.problem) throw new Error("The classes cannot change while this image is not saved.");
    await sheet.saved();
  }

  async refresh() {
    const { classes, source } = this.editor;
    // Building the rows again would interrupt typing.
    const state = JSON.stringify([source, classes]);
    if (!this.element.open || state === this.listed) return;
    this.listed = state;
    fill(this.rows, classes.map((each) => this.row(each)));
    const revisions = await request("editor/class/history", { source }).catch(() => []);
    if (state !== this.listed) return;
    /** @type {(number: number, text: string) => HTMLElement} */
    const row = (number, text) =>
      h(".field", {}, text, button("Restore", () => this.editor.attempt(() => this.restore(number)), { className: "link" }));
    fill(this.revisions, revisions.map((each) => row(each.number, titleOf(each))), revisions.length > 0 && row(0, "The original classes"));
  }

  /** @param {{ key: string, name: string }} own */
  row({ key, name }) {
    const { editor } = this;
    const rename = () => editor.attempt(() => this.name(field.value, key).catch((error) => {
      field.value = name;
      throw error;
    }));
    const field = h("input", { type: "text", value: name, title: name, "aria-label": `Name of ${name}`, onchange: rename });
    const others = editor.classes.filter((each) => each.key !== key);
    const into = h("select", { "aria-label": `Merge ${name} into` },
      h("option", { value: "" }, "into…"), others.map((each) => h("option", { value: each.key }, each.name)));
    const merge = button("Merge", () => editor.attempt(() => this.merge(key, into.value)), { disabled: true, "aria-label": `Merge ${name}` });
    into.onchange = () => (merge.disabled = !into.value);
    const remove = button("×", () => editor.attempt(() => this.merge(key, null)), { "aria-label": `Remove ${name}`, title: "Remove the class and its labels" });
    return [field, into, merge, remove];
  }

  banner() {
    const { last, editor } = this;
    if (!last || last.source !== editor.source) return null;
    const close = () => {
      this.last = null;
      editor.refresh();
    };
    return h(".banner", { role: "status" }, last.text,
      h(".group", {}, button("Take it back", () => editor.attempt(() => this.restore(last.before))), button("Close", close)));
  }
}

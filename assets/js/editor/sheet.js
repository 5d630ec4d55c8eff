// One image's labels: their undo history, and getting every change to the server.
//
// An edit is `{ labels, done, dismissed }`, and is never changed in place. Until the server has
// confirmed one, a copy stays in the browser's storage, so a reload or a dead server loses nothing.

import { request } from "../dom.js";

const DRAFT = "nadir-draft ";
const RETRY = 1500;
const CONFLICT = 409;
// A held key makes edits faster than they can be saved, so past this many the newest are merged.
const LONGEST_QUEUE = 10;
const unsaved = new Set();

addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());

export class Sheet {
  /** `changed` is called whenever the edit or the state of its saving changes. */
  constructor(place, edit, base, changed) {
    Object.assign(this, { place, edit, base, changed, queue: [], undone: [], redone: [], problem: null });
    this.key = DRAFT + JSON.stringify(place);
  }

  /** The sheet that is still trying to save this image, one from a draft, or a clean one. */
  static open(place, edit, base, changed) {
    const sheet = new Sheet(place, edit, base, changed);
    const waiting = [...unsaved].find((other) => other.key === sheet.key);
    const draft = !waiting && JSON.parse(localStorage.getItem(sheet.key));
    if (draft) Object.assign(sheet, { base: draft.base }).set(draft.edit);
    return waiting ?? sheet;
  }

  /** Send what an earlier visit could not. */
  static recover(changed) {
    for (const key of Object.keys(localStorage).filter((each) => each.startsWith(DRAFT))) {
      Sheet.open(JSON.parse(key.slice(DRAFT.length)), null, 0, changed);
    }
  }

  static get troubled() {
    return [...unsaved].filter((sheet) => sheet.problem);
  }

  get isSaved() {
    return !this.queue.length;
  }

  change(changes, origin) {
    this.undone.push(this.edit);
    this.redone = [];
    this.set({ ...this.edit, ...changes }, origin);
  }

  undo() {
    if (this.undone.length) this.redone.push(this.edit), this.set(this.undone.pop(), "undo");
  }

  redo() {
    if (this.redone.length) this.undone.push(this.edit), this.set(this.redone.pop(), "redo");
  }

  set(edit, origin = "editor") {
    this.edit = edit;
    this.queue.splice(LONGEST_QUEUE - 1, 1, { edit, origin });
    unsaved.add(this);
    this.keepDraft();
    this.flush();
    this.changed(this);
  }

  keepDraft() {
    try {
      localStorage.setItem(this.key, (this.draft = JSON.stringify({ base: this.base, edit: this.edit })));
    } catch {
      // The storage is full. The save itself still goes ahead, and leaving the page still warns.
    }
  }

  async flush() {
    if (this.sending || this.problem?.status === CONFLICT) return;
    this.sending = true;
    clearTimeout(this.retry);
    try {
      while (!this.isSaved) {
        const [{ edit, origin }] = this.queue;
        const { number, tally } = await request("editor/save", { ...this.place, base: this.base, origin }, edit);
        Object.assign(this, { base: number, tally, problem: null });
        this.queue.shift();
        if (!this.isSaved) this.keepDraft();
      }
      unsaved.delete(this);
      if (localStorage.getItem(this.key) === this.draft) localStorage.removeItem(this.key);
    } catch (error) {
      this.problem = error;
      if (error.status !== CONFLICT) this.retry = setTimeout(() => this.flush(), RETRY);
    }
    this.sending = false;
    this.changed(this);
  }

  get inConflict() {
    return this.problem?.status === CONFLICT;
  }

  /** Either way both versions end up in the history. */
  async settle(keepOwn) {
    const theirs = await request("editor/image", this.place);
    Object.assign(this, { base: theirs.base, problem: null });
    await this.flush();
    if (!keepOwn) this.change(theirs.edit, "conflict");
  }
}

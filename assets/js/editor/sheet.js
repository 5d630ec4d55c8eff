// One image's labels: their undo history, and getting every change to the server.
//
// An edit is `{ labels, done, dismissed }`, and is never changed in place. Until the server has
// confirmed one, a copy stays in the browser's storage, so a reload or a dead server loses nothing.

import { request } from "../dom.js";
import { adoptDrafts, Draft } from "./drafts.js";

const RETRY = 1500;
const CONFLICT = 409;
// No answer, or a proxy's for a server that is down. Any other failure would only happen again.
const UNANSWERED = [undefined, 502, 503, 504];
// A held key makes edits faster than they can be saved, so past this many the newest are merged.
const LONGEST_QUEUE = 10;
const unsaved = new Set();
const recovered = [];

addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());

export class Sheet {
  /** `changed` is called whenever the edit or the state of its saving changes. */
  constructor(place, { edit, base, seen }, changed, draft = new Draft(place, localStorage)) {
    Object.assign(this, { place, edit, base, seen, changed, draft, queue: [], undone: [], redone: [], waiting: [], problem: null });
    this.key = JSON.stringify(place);
  }

  /** The sheet that is still trying to save this image, one that just has, or a clean one. */
  static open(place, image, changed) {
    const sheet = new Sheet(place, image, changed), same = (other) => other.key === sheet.key;
    return [...unsaved].find(same) ?? recovered.find((other) => same(other) && other.base > sheet.base) ?? sheet;
  }

  /** Send what an earlier visit could not. */
  static recover(changed) {
    for (const { place, content, draft } of adoptDrafts(localStorage)) {
      recovered.push(new Sheet(place, content, changed, draft));
      recovered.at(-1).set(content.edit);
    }
  }

  static get troubled() {
    return [...unsaved].filter((sheet) => sheet.problem);
  }

  get isSaved() {
    return !this.queue.length;
  }

  /** Wait until the server has every change so far. */
  saved() {
    return this.isSaved ? Promise.resolve() : new Promise((resolve) => this.waiting.push(resolve));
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
    this.draft.keep({ base: this.base, edit: this.edit, seen: this.seen });
  }

  async flush() {
    if (this.sending || this.inConflict) return;
    this.sending = true;
    clearTimeout(this.retry);
    try {
      while (!this.isSaved) await this.sendOldest();
      this.discard();
    } catch (error) {
      this.problem = error;
      if (UNANSWERED.includes(error.status)) this.retry = setTimeout(() => this.flush(), RETRY);
    }
    this.sending = false;
    this.changed(this);
  }

  async sendOldest() {
    const [{ edit, origin }] = this.queue;
    try {
      const { number, summary } = await request("editor/save", { ...this.place, base: this.base, seen: this.seen, origin }, edit);
      Object.assign(this, { base: number, summary, problem: null });
    } catch (error) {
      // Each edit is the image's whole state, so a later one may have mended a refused one.
      if (!isRefusal(error) || this.queue.length === 1) throw error;
    }
    this.queue.shift();
    if (!this.isSaved) this.keepDraft();
  }

  discard() {
    Object.assign(this, { queue: [], problem: null });
    unsaved.delete(this);
    this.draft.drop();
    for (const resolve of this.waiting.splice(0)) resolve();
  }

  get isRefused() {
    return Boolean(this.problem) && isRefusal(this.problem);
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

function isRefusal({ status }) {
  return status !== CONFLICT && !UNANSWERED.includes(status);
}

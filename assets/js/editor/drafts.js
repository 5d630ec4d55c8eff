// Edits that the server has not yet confirmed, kept in the browser's storage.
//
// All tabs share that storage, so each draft has a key of its own, and none replaces another.

const PREFIX = "nadir-draft ";

/** @typedef {{ source: string, name: string, id?: string }} Place */
/** @typedef {{ base: number, edit: object, seen?: string }} Content */

export class Draft {
  /**
   * @param {Place} place
   * @param {Storage} storage
   */
  constructor(place, storage) {
    this.storage = storage;
    this.key = `${PREFIX}${JSON.stringify(place)} ${Math.random().toString(36).slice(2)}`;
  }

  /**
   * Store the newest edit. If the storage is full the save still goes ahead, and leaving still warns.
   * @param {Content} content
   * @returns {boolean} Whether it was stored.
   */
  keep(content) {
    try {
      this.storage.setItem(this.key, JSON.stringify(content));
      return true;
    } catch {
      return false;
    }
  }

  drop() {
    this.storage.removeItem(this.key);
  }
}

/**
 * Take over every stored draft. Each moves to a new key, since the tab that wrote it may write again.
 * @param {Storage} storage
 * @returns {{ place: Place, content: Content, draft: Draft }[]}
 */
export function adoptDrafts(storage) {
  const keys = Array.from({ length: storage.length }, (_, i) => storage.key(i) ?? "");
  return keys.filter((key) => key.startsWith(PREFIX)).flatMap((key) => {
    const content = JSON.parse(storage.getItem(key) ?? "null");
    if (!content) return [];
    const place = JSON.parse(key.slice(PREFIX.length, key.lastIndexOf("}") + 1));
    const draft = new Draft(place, storage);
    if (draft.keep(content)) storage.removeItem(key);
    else draft.key = key;
    return [{ place, content, draft }];
  });
}

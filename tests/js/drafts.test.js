import assert from "node:assert/strict";
import { test } from "node:test";

import { adoptDrafts, Draft } from "../../assets/js/editor/drafts.js";

const PLACE = { source: "/data/{a}", name: "b} c.jpg" };

/** @returns {Storage} */
function newStorage() {
  const items = new Map();
  return {
    get length() {
      return items.size;
    },
    key: (index) => [...items.keys()][index],
    getItem: (key) => items.get(key) ?? null,
    setItem: (key, value) => void items.set(key, value),
    removeItem: (key) => void items.delete(key),
    clear: () => items.clear(),
  };
}

test("one tab's draft of an image neither replaces nor drops another's", () => {
  const storage = newStorage();
  const first = new Draft(PLACE, storage);
  new Draft(PLACE, storage).keep({ base: 0, edit: { by: "second" } });
  first.keep({ base: 1, edit: { by: "first" } });
  first.drop();
  const [found, ...others] = adoptDrafts(storage);
  assert.deepEqual([found.place, found.content.edit, others], [PLACE, { by: "second" }, []]);
});

test("dropping an adopted draft leaves what its own tab has written since", () => {
  const storage = newStorage();
  const own = new Draft(PLACE, storage);
  own.keep({ base: 0, edit: { boxes: 1 } });
  const [{ draft }] = adoptDrafts(storage);
  own.keep({ base: 0, edit: { boxes: 2 } });
  draft.drop();
  assert.deepEqual(adoptDrafts(storage).map(({ content }) => content.edit), [{ boxes: 2 }]);
});

test("a draft whose key is the image's alone is found too", () => {
  const storage = newStorage();
  storage.setItem(`nadir-draft ${JSON.stringify(PLACE)}`, JSON.stringify({ base: 3, edit: {} }));
  assert.deepEqual(adoptDrafts(storage).map(({ place }) => place), [PLACE]);
});

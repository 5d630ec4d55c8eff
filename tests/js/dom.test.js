import assert from "node:assert/strict";
import { test } from "node:test";

import { request } from "../../assets/js/dom.js";

test("a reply that is cut off counts as no answer", async (context) => {
  context.mock.method(globalThis, "fetch", async () => new Response('{"revision": '));
  await assert.rejects(request("editor/save"), (error) => /does not answer/.test(error.message) && !error.status);
});

test("a refusal has its status, and the server's sentence if there is one", async (context) => {
  const bodies = ['{"message": "Choose another."}', "Too large"];
  context.mock.method(globalThis, "fetch", async () => new Response(bodies.shift(), { status: 422 }));
  await assert.rejects(request("editor/save"), { message: "Choose another.", status: 422 });
  await assert.rejects(request("editor/save"), { message: "The studio answered 422.", status: 422 });
});

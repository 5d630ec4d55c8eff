import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";

import { hearingAll } from "../../assets/js/answers.js";

async function wakes(asked, chunks) {
  let count = 0;
  const send = async (url) => {
    const stream = ReadableStream.from(chunks.map((chunk) => new TextEncoder().encode(chunk)));
    const reply = new Response(url.includes("join") ? JSON.stringify({ event_id: asked.pop() }) : stream);
    return Object.defineProperty(reply, "url", { value: url });
  };
  const ask = hearingAll(send, () => count++);
  while (asked.length) await ask("/gradio_api/queue/join");
  assert.equal(await (await ask("/gradio_api/queue/data")).text(), chunks.join(""));
  await setTimeout(5);
  return count;
}

test("the page asks again only if a stream ends without a word on some question", async () => {
  const chunks = ['data: {"msg":"process_completed","even', 't_id":"one"}\n\ndata: {"msg":"close_', 'stream"}\n\n'];
  assert.equal(await wakes(["one"], chunks), 0);
  assert.equal(await wakes(["one", "two"], chunks), 1);
});

test("a stream that opens after its answer has come is ended by a new question", async () => {
  let count = 0;
  const streams = ['{"msg":"process_completed","event_id":"one"}{"msg":"close_stream"}', ""];
  const send = async (target) => {
    const url = target.url ?? target;
    const reply = new Response(url.includes("join") ? '{"event_id":"one"}' : streams.shift());
    return Object.defineProperty(reply, "url", { value: url });
  };
  const ask = hearingAll(send, () => count++);
  const hear = async () => (await ask(new Request("http://localhost/gradio_api/queue/data"))).text();
  await hear();
  await setTimeout(5);
  const before = count;
  await ask("/gradio_api/queue/join");
  await hear();
  await setTimeout(5);
  assert.equal(count, before + 1);
});

// Makes sure that the page hears the answer to everything that it asks.
//
// Gradio sends all answers down one stream, which the server ends when none is owed. The browser
// opens another only for a question that finds the stream closed. So if the receipt for a question
// overtakes the end of the stream, its answer waits until the user does something else.

const ASKING = "/gradio_api/queue/join";
const HEARING = "/gradio_api/queue/data";
const EVENT_ID = /"event_id":\s*"(\w+)"/g;
const END = /"msg":\s*"close_stream"/;
/** Characters kept of one chunk for the next, since either pattern may be cut in two. */
const OVERLAP = 64;

/**
 * Wrap `fetch`, so that `wake` is called when a stream ends before a question was taken up on it.
 * @param {typeof fetch} send
 * @param {() => void} wake Asks any question, which opens a new stream.
 * @returns {typeof fetch}
 */
export function hearingAll(send, wake) {
  const asked = new Set();
  const heard = new Set();

  function ended() {
    for (const id of asked) if (heard.delete(id)) asked.delete(id);
    if (asked.size) wake();
    asked.clear();
  }

  function listener() {
    const decoder = new TextDecoder();
    let text = "";
    return new TransformStream({
      transform(chunk, output) {
        text = text.slice(-OVERLAP) + decoder.decode(chunk, { stream: true });
        for (const [, id] of text.matchAll(EVENT_ID)) heard.add(id);
        output.enqueue(chunk);
        // After Gradio has seen the end too.
        if (END.test(text)) setTimeout(ended);
      },
    });
  }

  return async (...question) => {
    const url = question[0] instanceof Request ? question[0].url : String(question[0]);
    // An answer that overtook its receipt leaves a new stream with nothing to end it.
    const isIdle = url.includes(HEARING) && [...asked].every((id) => heard.has(id));
    if (isIdle) setTimeout(wake);
    const reply = await send(...question);
    if (!reply.ok || !reply.body) return reply;
    if (reply.url.includes(HEARING)) return new Response(reply.body.pipeThrough(listener()), reply);
    if (reply.url.includes(ASKING)) asked.add((await reply.clone().json()).event_id);
    return reply;
  };
}

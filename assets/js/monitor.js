// A training run as it goes: its state, its curves, and what can be done with it.

import { drawCharts } from "./charts.js";
import { button, fill, h, notice, sender } from "./dom.js";

const GOING = ["starting", "training", "scoring"];

export function mount(root, trigger) {
  const send = sender(trigger), [text, actions, plots] = [h("div"), h(".group"), h("div")];
  const body = h(".study", {}, text, actions, plots);
  let going = false;
  setInterval(() => going && root.offsetParent && send("poll"), 2000);
  return {
    show(run) {
      going = GOING.includes(run.state);
      if (run.message) return fill(root, notice(run));
      if (!body.isConnected) fill(root, body);
      text.innerHTML = run.html;
      const compare = ([a, b]) => button(b ? `Compare ${a} with ${b}` : `Evaluate ${a}`, () => send("adopt", { a, b }));
      fill(actions,
        going && button("Stop", () => send("halt"), { "data-key": "stop" }),
        ["stopped", "failed"].includes(run.state) && button("Resume", () => send("resume"), { className: "primary" }),
        run.state === "finished" && run.pairs.map(compare));
      drawCharts(plots, run.charts);
    },
  };
}

// A training run as it goes: its state, its curves, and what can be done with it.

import { drawCharts } from "./charts.js";
import { button, fill, h, notice, sender } from "./dom.js";

const GOING = ["starting", "training", "scoring"];

export function mount(root, trigger) {
  const send = sender(trigger), [text, actions, plots] = [h("div"), h(".group"), h("div")];
  const body = h(".study", {}, text, actions, plots);
  let going = false, shown;
  setInterval(() => going && root.offsetParent && send("poll", shown), 2000);
  return {
    show(run) {
      // The answer to a poll may arrive after another run was picked.
      if (run.polled && run.name !== shown?.run) return;
      going = GOING.includes(run.state);
      shown = { run: run.name, published: run.published };
      if (run.message) return fill(root, notice(run));
      if (!run.name) return fill(root);
      if (!body.isConnected) fill(root, body);
      text.innerHTML = run.html;
      const compare = ([a, b]) => button(b ? `Compare ${a} with ${b}` : `Evaluate ${a}`, () => send("adopt", { a, b }));
      fill(actions,
        going && button("Stop", () => send("halt", shown), { "data-key": "stop" }),
        ["stopped", "failed"].includes(run.state) && run.resumable && button("Resume", () => send("resume", shown), { className: "primary" }),
        run.state === "finished" && run.pairs.map(compare));
      plots.hidden = !run.charts.length;
      if (run.charts.length) drawCharts(plots, run.charts);
    },
  };
}

// The bar that shows whatever is taking a while, with its Cancel button.

import { button, fill, h, request } from "./dom.js";

const POLL = 400;

export function mount(root) {
  let session, job, polling;
  const [text, bar] = [h("span"), h("progress")];
  const cancel = button("Cancel", () => request(`jobs/${session}/${job}/cancel`, {}, {}));
  const box = h(".progress", { hidden: true, role: "status" }, text, bar, cancel);
  fill(root, box);

  async function poll() {
    const [id, task, done, total] = await request(`jobs/${session}`).catch(() => []);
    job = id;
    box.hidden = !task;
    polling = task && setTimeout(poll, POLL);
    text.textContent = total > 1 ? `${task}: ${done.toLocaleString("en")} of ${total.toLocaleString("en")}` : `${task}…`;
    if (total > 1) Object.assign(bar, { max: total, value: done });
    else bar.removeAttribute("value");
  }

  return {
    show(value) {
      session = value.session;
      polling ||= poll();
    },
  };
}

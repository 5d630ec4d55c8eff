// The dialog that asks before something is removed.

import { button, h, sender } from "./dom.js";

/**
 * @param {HTMLElement} root
 * @param {(name: string, data?: object) => void} trigger
 */
export function mount(root, trigger) {
  return {
    /** @param {{ question: string, answer: string, address: string, values: unknown[] }} asked */
    show({ question, answer, address, values }) {
      const close = () => dialog.remove();
      const agree = () => {
        close();
        sender(trigger)("confirmed", { address, values });
      };
      const dialog = h("dialog.nadir", { onclose: close },
        h("p", {}, question),
        h(".group", {}, button("Cancel", close), button(answer, agree, { className: "danger" })));
      document.querySelector(".gradio-container")?.append(dialog);
      dialog.showModal();
    },
  };
}

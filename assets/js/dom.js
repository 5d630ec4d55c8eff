// Building elements. Strings always become text nodes, so users' text is never read as HTML.

import { navigate } from "./address.js";

/** `h("button.primary", { onclick }, "Save")` */
export function h(description, properties = {}, ...children) {
  const [tag, ...classes] = description.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("aria-") || name.startsWith("data-") || name === "style") {
      element.setAttribute(name, value);
    } else {
      element[name] = value;
    }
  }
  return children.length ? fill(element, ...children) : element;
}

/** Replace an element's children. Nested lists are flattened, and false or missing ones left out. */
export function fill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement.dataset.key;
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  // A control that is built again keeps the keyboard's focus.
  if (focused) element.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus();
  return element;
}

export function button(text, onclick, properties = {}) {
  return h("button", { type: "button", onclick, ...properties }, text);
}

/** Buttons of which one is pressed. */
export function choices(options, current, choose) {
  const each = ([value, text]) =>
    button(text, () => choose(value), { "aria-pressed": value === current, "data-key": `choice ${value}` });
  return h(".choices", { role: "group" }, Object.entries(options).map(each));
}

export function swatch(colour) {
  return h("span.swatch", { style: `background: ${colour}` });
}

/** What a screen shows in place of its content, with a button if there is something to do. */
export function notice({ message, action }, act = () => navigate({})) {
  return h(".notice", { role: "status" }, h("p", {}, message), action && button(action, act, { className: "primary" }));
}

/** Fetch JSON. A failure throws an Error with the server's sentence, and its `status` if it answered. */
export async function request(path, query = {}, body = /** @type {any} */ (undefined)) {
  const given = Object.entries(query).filter(([, value]) => value !== null && value !== undefined);
  const sending = body && { method: "POST", body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  const reply = await fetch(`/nadir/${path}?${new URLSearchParams(given)}`, sending || {}).catch(() => {
    throw new Error("The studio does not answer.");
  });
  const answer = await reply.json().catch(() => {
    if (reply.ok) throw new Error("The studio does not answer.");
    return {};
  });
  if (reply.ok) return answer;
  throw Object.assign(new Error(answer.message ?? `The studio answered ${reply.status}.`), { status: reply.status });
}

/** Send an event to the screen's Python handler, which knows its data by the `nadir` key. */
export function sender(trigger) {
  return (name, data) => trigger(name, data && { nadir: true, ...data });
}

// Holds changes to the page back while a control is pressed.
//
// A click needs the same element under the pointer when it goes down and when it comes up. An answer
// that arrives in between would move the control or build it anew, and the click would be lost.

const CONTROLS = "button, a, summary, label, input";

/** What waits for the release, or null while nothing is pressed. @type {(() => void)[] | null} */
let waiting = null;

/** @param {PointerEvent} event */
function pressed({ button, target }) {
  // An open list takes the release for itself.
  const isControl = target instanceof Element && target.closest(CONTROLS) && !target.closest("select");
  if (button === 0 && isControl) waiting ??= [];
}

function released() {
  // The click is sent in the same task as the release.
  setTimeout(() => {
    const changes = waiting ?? [];
    waiting = null;
    for (const change of changes) queueMicrotask(change);
  });
}

addEventListener("pointerdown", pressed, { capture: true });
for (const kind of ["pointerup", "pointercancel", "contextmenu"]) addEventListener(kind, released, { capture: true });
addEventListener("blur", released);

/**
 * Change the page now, or as soon as the pressed control is let go.
 * @param {() => void} change
 */
export function afterPress(change) {
  if (waiting) waiting.push(change);
  else change();
}

// The editor's keys. The list on the page is made from this table, so the two cannot differ.

const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };
const arrows = (prefix, act) => Object.fromEntries(Object.entries(ARROWS).map(([key, step]) => [prefix + key, (e) => act(e, step)]));
const digits = Object.fromEntries([..."1234567890"].map((digit, i) => [digit, (e) => e.commands.setClass(e.classes[i]?.key)]));

/** What the list shows, what it means, and the action of each key. `e` is the editor. */
export const KEYS = [
  ["Drag", "Draw, move or resize", {}],
  ["Ctrl+drag", "Draw on top of a box", {}],
  ["Z", "Oriented: three clicks, or drag along the axis", { z: (e) => e.toggleOriented() }],
  ["Q, E", "Turn 1° (Shift: 15°)", {
    q: (e) => e.commands.turn(-1), e: (e) => e.commands.turn(1), "shift+q": (e) => e.commands.turn(-15), "shift+e": (e) => e.commands.turn(15),
  }],
  ["Shift+drag or click", "Select several", {}],
  ["Space+drag, wheel", "Pan, zoom (also + − F)", {}],
  ["B", "New box at the centre", { b: (e) => e.commands.addAtCentre() }],
  [". ,", "Next, previous box", { ".": (e) => e.stepSelection(1), ",": (e) => e.stepSelection(-1) }],
  ["Ctrl+A, Esc", "Select all, none", { "ctrl+a": (e) => e.select(e.labels), escape: (e) => e.escape() }],
  ["Arrows", "Nudge 1 px (Shift: 10)", {
    ...arrows("", (e, step) => e.commands.nudge(step)),
    ...arrows("shift+", (e, step) => e.commands.nudge(step.map((length) => 10 * length))),
  }],
  ["Alt+arrows", "Resize by 1 px", arrows("alt+", (e, step) => e.commands.grow(step))],
  ["Ctrl+C, Ctrl+V", "Copy, paste at the pointer", { "ctrl+c": (e) => e.commands.copy(), "ctrl+v": (e) => e.commands.paste() }],
  ["Delete", "Delete", { delete: (e) => e.commands.remove(), backspace: (e) => e.commands.remove() }],
  ["1 to 0, [ ]", "Class", { ...digits, "[": (e) => e.commands.stepClass(-1), "]": (e) => e.commands.stepClass(1) }],
  ["I", "Ignored region", { i: (e) => e.commands.setClass(null) }],
  ["O, T", "Occlusion, truncation", { o: (e) => e.commands.cycle("occlusion", 3), t: (e) => e.commands.cycle("truncation", 2) }],
  ["C, F2", "Add, rename a class", { c: (e) => e.sidebar.askForClass(), f2: (e) => e.sidebar.askForClass(e.currentClass) }],
  ["P", "Show proposals", { p: (e) => e.proposals.toggle() }],
  ["Y, X", "Accept, reject", {
    y: (e) => (e.review.item ? e.review.decide(true) : e.proposals.accept(e.selectedProposals)),
    x: (e) => (e.review.item ? e.review.decide(false) : e.proposals.reject(e.selectedProposals)),
  }],
  ["Shift+Y, Shift+X", "The same for all shown", {
    "shift+y": (e) => e.proposals.accept(e.proposals.shown),
    "shift+x": (e) => e.proposals.reject(e.proposals.shown),
  }],
  ["R, S", "Review queue, skip", { r: (e) => e.send("review"), s: (e) => e.review.skip() }],
  ["Ctrl+Z, Ctrl+Y", "Undo, redo", { "ctrl+z": (e) => e.undo(), "ctrl+y": (e) => e.sheet.redo(), "ctrl+shift+z": (e) => e.sheet.redo() }],
  ["A, D", "Previous, next image", { a: (e) => e.visit(e.image.previous, -1), d: (e) => e.visit(e.image.next, 1) }],
  ["Enter", "Done, and next image", { enter: (e) => e.finish() }],
];

/** The action for a key press, unless the press belongs to the control that has the focus. */
export function actionFor({ key, target, ctrlKey, metaKey, altKey, shiftKey }, table) {
  const byKey = Object.assign({}, ...table.map(([, , actions]) => actions));
  if (target.closest("input:not([type=checkbox]), textarea, select")) return null;
  if (key === "c" && (ctrlKey || metaKey) && String(getSelection())) return null;
  const onControl = target.closest("button, a, summary, input");
  if (onControl && (key === "Enter" || (key.startsWith("Arrow") && !target.closest(".editor")))) return null;
  // Some keyboards need Shift for a digit, or AltGr for a bracket.
  if (/^[\d.,[\]]$/.test(key) && (altKey || !(ctrlKey || metaKey))) return byKey[key];
  const held = [(ctrlKey || metaKey) && "ctrl", altKey && "alt", shiftKey && "shift"].filter(Boolean);
  return byKey[[...held, key.toLowerCase()].join("+")];
}

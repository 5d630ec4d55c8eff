// What is drawn on the editor's stage.

import { HANDLES, placeOf } from "./shapes.js";

const WHITE = "#ffffff";
const DARK = "#0f172a";
export const IN_QUESTION = "#ffe74c";

/**
 * Outline a shape over a dark line, so that it shows on white objects too.
 * @param {any} pen
 * @param {import("./shapes.js").Shape} shape
 * @param {{ colour?: string, width?: number, dashed?: boolean, wash?: string | null, tag?: string }} style
 */
export function edged(pen, { box, corners }, style = {}) {
  const { width = 1.4 } = style;
  pen.box(box, { corners, colour: DARK, width: width + 1.6 });
  pen.box(box, { corners, colour: WHITE, width, ...style });
}

/**
 * @param {any} pen
 * @param {any} editor
 * @param {any[]} labels
 * @param {Map<object, import("./shapes.js").Shape>} dragged Where some of them are for now.
 */
export function paintLabels(pen, editor, labels, dragged = new Map()) {
  for (const label of labels) {
    const selected = editor.selected.has(label);
    const { box, corners } = dragged.get(label) ?? label;
    const wash = label.role === "region" ? "#0f172a77" : selected ? "#ffffff30" : null;
    pen.box(box, { corners, wash, colour: editor.colourOf(label.class), width: selected ? 2.4 : undefined, tag: editor.nameOf(label) });
  }
}

/**
 * @param {any} pen
 * @param {any} editor
 */
export function paintProposals(pen, editor) {
  for (const proposal of editor.proposals.shown) {
    const wash = editor.selected.has(proposal) ? "#3b82f655" : null;
    edged(pen, proposal, { dashed: true, wash, tag: `${proposal.name}? ${proposal.confidence.toFixed(2)}` });
  }
}

/**
 * @param {any} pen
 * @param {import("./shapes.js").Shape} shape
 * @param {{ foot: number[], knob: number[] } | null} turner
 */
export function paintHandles(pen, shape, turner) {
  const half = 3 / pen.zoom;
  /** @type {(point: number[], wash: string) => void} */
  const square = ([x, y], wash) => pen.box([x - half, y - half, x + half, y + half], { colour: DARK, width: 1, wash });
  if (turner) {
    pen.line([turner.foot, turner.knob], WHITE);
    square(turner.knob, IN_QUESTION);
  }
  for (const handle of HANDLES) square(placeOf(shape, handle), WHITE);
}

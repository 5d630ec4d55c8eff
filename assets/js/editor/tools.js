// The tools that plug into the editor. Each is a class whose constructor takes the editor.

import { ClickTool } from "./click_tool.js";
import { SimilarTool } from "./similar_tool.js";
import { Teaching } from "./teaching.js";

/**
 * @typedef {[number, number]} Point In the image's pixels.
 * @typedef {{ move: (point: Point) => void, drop: () => void }} Drag
 * @typedef {[string, string, Record<string, (editor: any) => unknown>]} KeyRow As in `keys.js`.
 *
 * @typedef {object} Mode A toolbar button. While it is pressed, the tool gets the pointer first.
 * @property {string} title
 * @property {string} key The letter that turns it on and off.
 * @property {(point: Point, event: PointerEvent) => unknown} [click] False leaves the click to the editor.
 * @property {(point: Point, event: PointerEvent) => Drag | null | undefined} [grab] Nothing leaves the drag to the editor.
 * @property {(point: Point) => { text?: string, cursor?: string } | null | undefined} [describe]
 *
 * @typedef {object} Tool
 * @property {Mode} [mode]
 * @property {KeyRow[]} [keys]
 * @property {HTMLElement} [section] Placed in the sidebar, above the proposals.
 * @property {() => void} [opened] Another image is open, or the same one was loaded again.
 * @property {() => void} [refresh] Something has changed. It must not call the editor's `refresh`.
 * @property {(pen: any) => void} [paint] Draws under the labels.
 * @property {() => HTMLElement | null | false} [banner]
 * @property {() => boolean} [escape] Whether it used the Escape key.
 * @property {() => boolean | Promise<boolean>} [beforeDone] False keeps the image from being marked done.
 * @property {(decision: { accepted: object[], rejected: object[] }) => void} [decided] About proposals.
 */

/** @type {(new (editor: any) => Tool)[]} */
export const TOOLS = [Teaching, ClickTool, SimilarTool];

// What is drawn over a video besides boxes: trails, and counting lines with their counts.

import { project } from "./tracks.js";

/**
 * @typedef {{ context: CanvasRenderingContext2D, place: (box: number[]) => number[] }} Pen
 * @typedef {{ ends: number[], normal: number[], directions: string[] }} Line
 */

const LINE_COLOUR = "#ffffff";
/** In the screen's pixels. */
const ARROW = 26;

/**
 * Join points of the frame.
 * @param {Pen} pen
 * @param {number[][]} points
 * @param {string} colour
 */
export function drawPath(pen, points, colour, width = 1.2) {
  stroke(pen.context, points.map((point) => onScreen(pen, point)), colour, width);
}

/**
 * Draw a line where it lies in this frame, with an arrow and a caption for each direction.
 * @param {Pen} pen
 * @param {Line} line
 * @param {ArrayLike<number>} pose
 * @param {string} name
 * @param {string[]} captions
 */
export function drawLine(pen, { ends: [x1, y1, x2, y2], normal }, pose, name, captions) {
  const place = (/** @type {number} */ x, /** @type {number} */ y) => onScreen(pen, project(pose, [x, y]));
  const middle = place((x1 + x2) / 2, (y1 + y2) / 2);
  const beside = place((x1 + x2) / 2 + normal[0], (y1 + y2) / 2 + normal[1]);
  const heading = Math.atan2(beside[1] - middle[1], beside[0] - middle[0]);
  stroke(pen.context, [place(x1, y1), place(x2, y2)], LINE_COLOUR, 2);
  write(pen.context, name, place(x1, y1));
  captions.forEach((caption, i) => {
    const angle = heading + i * Math.PI;
    const tip = ahead(middle, angle, ARROW);
    const barbs = [ahead(tip, angle + 0.5, -8), tip, ahead(tip, angle - 0.5, -8)];
    stroke(pen.context, [middle, tip, ...barbs], LINE_COLOUR, 1.5);
    write(pen.context, caption, ahead(tip, angle, 12 + 20 * Math.abs(Math.cos(angle))));
  });
}

/**
 * @param {Pen} pen
 * @param {number[]} point
 */
function onScreen(pen, [x, y]) {
  return pen.place([x, y, x, y]).slice(0, 2);
}

/**
 * @param {number[]} point
 * @param {number} angle
 * @param {number} distance
 */
function ahead([x, y], angle, distance) {
  return [x + distance * Math.cos(angle), y + distance * Math.sin(angle)];
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {number[][]} points
 * @param {string} colour
 * @param {number} width
 */
function stroke(context, points, colour, width) {
  context.save();
  context.strokeStyle = colour;
  context.lineWidth = width;
  context.beginPath();
  for (const [x, y] of points) context.lineTo(x, y);
  context.stroke();
  context.restore();
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number[]} centre
 */
function write(context, text, [x, y]) {
  context.save();
  context.font = "12px system-ui, sans-serif";
  const width = context.measureText(text).width;
  context.fillStyle = "#0f172acc";
  context.fillRect(x - width / 2 - 4, y - 9, width + 8, 18);
  context.fillStyle = LINE_COLOUR;
  context.fillText(text, x - width / 2, y + 4);
  context.restore();
}

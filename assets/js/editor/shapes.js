// The geometry of the editor's boxes, upright or oriented.

import { area, contains } from "../geometry.js";

/**
 * @typedef {number[]} Point
 * @typedef {{ box: number[], corners?: number[] | null }} Shape With corners, the box is their hull.
 * @typedef {{ width: number, height: number }} Size
 * @typedef {number[]} Handle A place in a shape's own axes, from [-1, -1] at its first corner to [1, 1].
 */

const LEAST_SIDE = 1;
const CORNERS = [[-1, -1], [1, -1], [1, 1], [-1, 1]];
const SIDES = [[0, -1], [1, 0], [0, 1], [-1, 0]];
export const HANDLES = [...CORNERS, ...SIDES];

/** @type {(a: Point, b: Point, times?: number) => Point} */
const plus = (a, b, times = 1) => [a[0] + times * b[0], a[1] + times * b[1]];
/** @type {(a: Point, b: Point) => Point} */
const minus = (a, b) => plus(a, b, -1);
/** @type {(a: Point, b: Point) => number} */
const cross = (a, b) => a[0] * b[1] - a[1] * b[0];
/** @type {(a: Point, b: Point) => number} */
export const distance = (a, b) => Math.hypot(...minus(a, b));
/** @type {(value: number) => number} */
const rounded = (value) => Math.round(value * 100) / 100 + 0;

/** @param {Shape} shape */
export function pointsOf({ box, corners }) {
  const [left, top, right, bottom] = box;
  const flat = corners ?? [left, top, right, top, right, bottom, left, bottom];
  return [0, 2, 4, 6].map((i) => [flat[i], flat[i + 1]]);
}

/** @param {Point[]} points */
export function hullOf(points) {
  const xs = points.map(([x]) => x);
  const ys = points.map(([, y]) => y);
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
}

/**
 * @param {Point[]} points
 * @returns {Shape}
 */
function shapeOf(points, oriented = true) {
  const kept = points.map((point) => point.map(rounded));
  return oriented ? { box: hullOf(kept), corners: kept.flat() } : { box: hullOf(kept) };
}

/**
 * Give the centre and the two half axes. Drawn corners are seldom a true rectangle, so these are means.
 * @param {Shape} shape
 */
export function frameOf(shape) {
  const points = pointsOf(shape);
  /** @param {(corner: Handle) => number} weight */
  const mean = (weight) => points.reduce((sum, point, i) => plus(sum, point, weight(CORNERS[i]) / 4), [0, 0]);
  return { centre: mean(() => 1), axes: [mean(([u]) => u), mean(([, v]) => v)] };
}

/**
 * Give the lengths along the shape's own axes.
 * @param {Shape} shape
 */
export function sidesOf(shape) {
  return frameOf(shape).axes.map((axis) => 2 * Math.hypot(...axis));
}

/**
 * @param {Shape} shape
 * @param {Handle} handle
 */
export function placeOf(shape, [u, v]) {
  const corner = CORNERS.findIndex((each) => each[0] === u && each[1] === v);
  if (corner >= 0) return pointsOf(shape)[corner];
  const { centre, axes } = frameOf(shape);
  return plus(plus(centre, axes[0], u), axes[1], v);
}

/**
 * Make the rectangle that has one side from `a` to `b`, and the opposite one through a third point.
 * @param {Point} a
 * @param {Point} b
 * @param {Point} third
 */
export function bySide(a, b, third) {
  const normal = normalOf(a, b);
  const width = cross(minus(b, a), minus(third, a)) / (distance(a, b) || 1);
  return alongAxis(plus(a, normal, width / 2), plus(b, normal, width / 2), Math.abs(width));
}

/**
 * Make the rectangle whose middle line runs from `a` to `b`, with corners clockwise on the screen.
 * @param {Point} a
 * @param {Point} b
 * @param {number} width
 */
export function alongAxis(a, b, width) {
  const normal = normalOf(a, b);
  return shapeOf(CORNERS.map(([u, v]) => plus(u < 0 ? a : b, normal, (v * width) / 2)));
}

/** @type {(a: Point, b: Point) => Point} */
function normalOf(a, b) {
  const length = distance(a, b) || 1;
  return [(a[1] - b[1]) / length, (b[0] - a[0]) / length];
}

/**
 * @param {Shape} shape
 * @param {number} degrees Clockwise on the screen, about the centre.
 */
export function turned(shape, degrees) {
  const { centre } = frameOf(shape);
  const cos = Math.cos((degrees * Math.PI) / 180);
  const sin = Math.sin((degrees * Math.PI) / 180);
  const offsets = pointsOf(shape).map((point) => minus(point, centre));
  return shapeOf(offsets.map(([x, y]) => plus(centre, [x * cos - y * sin, x * sin + y * cos])));
}

/**
 * Give the direction from one point to another, in degrees clockwise from the right.
 * @type {(from: Point, to: Point) => number}
 */
export const bearing = (from, to) => (Math.atan2(to[1] - from[1], to[0] - from[0]) * 180) / Math.PI;

/**
 * Give what must stay in the image: the middles of the sides. An oriented box's corners may stick out.
 * @param {Shape} shape
 */
function extentOf(shape) {
  return shape.corners ? hullOf(SIDES.map((side) => placeOf(shape, side))) : shape.box;
}

/**
 * Move shapes together by a step, but no further out of the image than they already are.
 * @param {Shape[]} shapes
 * @param {Point} step
 * @param {Size} size
 */
export function moved(shapes, step, { width, height }) {
  let allowed = step;
  for (const extent of shapes.map(extentOf)) {
    const least = [-extent[0], -extent[1]];
    const most = [width - extent[2], height - extent[3]];
    allowed = allowed.map((length, i) => Math.min(Math.max(length, Math.min(least[i], 0)), Math.max(most[i], 0)));
  }
  return shifted(shapes, allowed);
}

/**
 * Move shapes together by a step, and then into the image, which may be smaller than the one they came from.
 * @param {Shape[]} shapes
 * @param {Point} step
 * @param {Size} size
 */
export function placed(shapes, step, { width, height }) {
  const extent = hullOf(shapes.flatMap((shape) => pointsOf({ box: extentOf(shape) })));
  const most = [width - extent[2], height - extent[3]];
  return shifted(shapes, step.map((length, i) => Math.max(Math.min(length, most[i]), -extent[i])));
}

/** @type {(shapes: Shape[], step: Point) => Shape[]} */
const shifted = (shapes, step) => shapes.map((shape) => shapeOf(pointsOf(shape).map((point) => plus(point, step)), Boolean(shape.corners)));

/**
 * Drag a handle to a point, along the shape's own sides. The opposite sides stay.
 * @param {Shape} shape
 * @param {Handle} handle
 * @param {Point} to
 */
export function resized(shape, handle, to) {
  const { centre, axes } = frameOf(shape);
  const span = cross(axes[0], axes[1]);
  if (!span) return resized(thickened(shape), handle, to);
  /** @param {Point} offset */
  const inOwnAxes = (offset) => [cross(offset, axes[1]) / span, cross(axes[0], offset) / span];
  const pulled = inOwnAxes(minus(to, placeOf(shape, handle)));
  const factors = sidesOf(shape).map((side, i) => {
    const factor = 1 + (handle[i] * pulled[i]) / 2;
    return handle[i] ? (factor < 0 ? -1 : 1) * Math.max(Math.abs(factor), LEAST_SIDE / side) : 1;
  });
  const points = pointsOf(shape).map((point) => {
    const [u, v] = inOwnAxes(minus(point, centre)).map((own, i) => (own + handle[i]) * factors[i] - handle[i]);
    return plus(plus(centre, axes[0], u), axes[1], v);
  });
  return shapeOf(points, Boolean(shape.corners));
}

/**
 * Give some width to a box that has none, as some label files hold.
 * @param {Shape} shape
 * @returns {Shape}
 */
function thickened({ box: [left, top, right, bottom] }) {
  return { box: [left, top, Math.max(right, left + LEAST_SIDE), Math.max(bottom, top + LEAST_SIDE)] };
}

/**
 * Push outwards the side that faces most nearly right, or down, as far as the image allows.
 * @param {Shape} shape
 * @param {Point} step One of its two lengths is 0. A negative one shrinks.
 * @param {Size} size
 */
export function grown(shape, step, size) {
  const whole = sidesOf(shape).every(Boolean) ? shape : thickened(shape);
  const { centre, axes } = frameOf(whole);
  const sides = sidesOf(whole);
  const way = step[0] ? 0 : 1;
  const across = Math.abs(axes[0][0]) / sides[0] >= Math.abs(axes[1][0]) / sides[1] ? 0 : 1;
  const own = way ? 1 - across : across;
  const handle = [0, 1].map((i) => (i === own ? Math.sign(axes[own][way]) : 0));
  const place = placeOf(whole, handle);
  const outwards = plus([0, 0], minus(place, centre), 2 / sides[own]);
  const room = [size.width, size.height].map((end, i) => (outwards[i] > 0 ? end - place[i] : place[i]) / Math.abs(outwards[i]));
  const most = Math.max(Math.min(...room.filter(Number.isFinite)), 0);
  const length = Math.min(Math.max(step[way], LEAST_SIDE - sides[own]), most);
  return resized(whole, handle, plus(place, outwards, length));
}

/** @param {Point[]} points */
function signedArea(points) {
  return points.reduce((sum, point, i) => sum + cross(points[(i || points.length) - 1], point), 0) / 2;
}

/** @param {Shape} shape */
function areaOf(shape) {
  return shape.corners ? Math.abs(signedArea(pointsOf(shape))) : area(shape.box);
}

/**
 * Give a function for each side, which says how far inside that side a point lies.
 * @param {Shape} shape
 * @returns {((point: Point) => number)[]}
 */
function depthsOf(shape) {
  const points = pointsOf(shape);
  const winding = Math.sign(signedArea(points));
  return points.map((start, i) => {
    const end = points[(i + 1) % 4];
    return (point) => (winding * cross(minus(end, start), minus(point, start))) / (distance(start, end) || 1);
  });
}

/**
 * @param {Shape} shape
 * @param {Point} point
 */
export function covers(shape, point, slack = 0) {
  return contains(shape.box, [point[0], point[1]], slack) && (!shape.corners || depthsOf(shape).every((depth) => depth(point) >= -slack));
}

/**
 * Of the shapes under a point, give the smallest: it would be hard to reach otherwise.
 * @template {Shape} T
 * @param {T[]} shapes
 * @param {Point} point
 * @param {number} slack
 * @returns {T | undefined}
 */
export function shapeAt(shapes, point, slack) {
  const near = shapes.filter((shape) => covers(shape, point, slack));
  const under = near.filter((shape) => covers(shape, point));
  return (under.length ? under : near).sort((a, b) => areaOf(a) - areaOf(b))[0];
}

/**
 * Give the intersection over union of two shapes' polygons.
 * @param {Shape} a
 * @param {Shape} b
 */
export function shapeIou(a, b) {
  if (!areaOf(a) || !areaOf(b)) return 0;
  let inside = pointsOf(a);
  for (const depth of depthsOf(b)) {
    inside = inside.flatMap((point, i, points) => {
      const next = points[(i + 1) % points.length];
      const kept = depth(point) >= 0 ? [point] : [];
      if (depth(point) >= 0 === depth(next) >= 0) return kept;
      return [...kept, plus(point, minus(next, point), depth(point) / (depth(point) - depth(next)))];
    });
  }
  const shared = Math.abs(signedArea(inside));
  return shared / (areaOf(a) + areaOf(b) - shared);
}

/**
 * Give the usual ratio of the short side to the long one among the last few oriented shapes.
 * @param {Shape[]} shapes
 */
export function usualAspect(shapes, otherwise = 0.4) {
  const sides = shapes.filter((shape) => shape.corners).slice(-5).map(sidesOf);
  const ratios = sides.map((pair) => Math.min(...pair) / Math.max(...pair)).sort((a, b) => a - b);
  return ratios[ratios.length >> 1] || otherwise;
}

// Boxes are [left, top, right, bottom, ...] in the image's pixels.

export const area = (box) => (box[2] - box[0]) * (box[3] - box[1]);

export function contains(box, [x, y], slack = 0) {
  return x >= box[0] - slack && x <= box[2] + slack && y >= box[1] - slack && y <= box[3] + slack;
}

export function overlaps(a, b) {
  return a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];
}

export function iou(a, b) {
  if (!overlaps(a, b)) return 0;
  const shared = (Math.min(a[2], b[2]) - Math.max(a[0], b[0])) * (Math.min(a[3], b[3]) - Math.max(a[1], b[1]));
  return shared / (area(a) + area(b) - shared);
}

/** The box between two corners, whichever way they were dragged. */
export function between([x1, y1], [x2, y2]) {
  return [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)];
}

/** Whether a point lies within `slack` of a convex outline, given as x and y of each corner in either order. */
export function insideOutline(corners, [x, y], slack = 0) {
  const distances = [];
  for (let i = 0; i < corners.length; i += 2) {
    const [x1, y1, x2, y2] = [0, 1, 2, 3].map((step) => corners[(i + step) % corners.length]);
    distances.push(((x2 - x1) * (y - y1) - (y2 - y1) * (x - x1)) / (Math.hypot(x2 - x1, y2 - y1) || 1));
  }
  return distances.every((distance) => distance >= -slack) || distances.every((distance) => distance <= slack);
}

/** A turned box's four corners, with each side moved outward by a margin. */
export function widened(corners, margin) {
  return [0, 2, 4, 6].flatMap((i) => {
    const away = [2, 6].map((step) => [corners[i] - corners[(i + step) % 8], corners[i + 1] - corners[(i + step + 1) % 8]]);
    return [0, 1].map((axis) => away.reduce((sum, side) => sum + (margin * side[axis]) / (Math.hypot(...side) || 1), corners[i + axis]));
  });
}

/** Of the things with a `box` under a point, the smallest: it would be hard to reach otherwise. One with `corners` is turned. */
export function smallestAt(things, point, slack) {
  const within = (reach) => things.filter(({ box, corners }) => contains(box, point, reach) && (!corners || insideOutline(corners.flat(), point, reach)));
  const exact = within(0), under = exact.length ? exact : within(slack);
  return under.reduce((best, thing) => (best && area(best.box) <= area(thing.box) ? best : thing), null);
}

/** A function that tells whether a box overlaps any of these by an IoU, without trying them all. */
export function finder(boxes, least) {
  const CELL = 128, cells = new Map();
  const cellsOf = (box) => {
    const keys = [];
    for (let x = Math.floor(box[0] / CELL); x <= box[2] / CELL; x++) {
      for (let y = Math.floor(box[1] / CELL); y <= box[3] / CELL; y++) keys.push(x * 65536 + y);
    }
    return keys;
  };
  for (const box of boxes) for (const key of cellsOf(box)) cells.get(key)?.push(box) ?? cells.set(key, [box]);
  return (box, also = (other) => true) =>
    cellsOf(box).some((key) => cells.get(key)?.some((other) => also(other) && iou(box, other) >= least));
}

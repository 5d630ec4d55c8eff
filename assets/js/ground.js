// Lengths, coordinates and counts on the ground, from the pixels of an image.

/** @typedef {number[]} Point */
/**
 * @typedef {object} Ground
 * @property {number[][][]} [grid] Rows of points across a raster. Each has the metres per pixel,
 *   longitude and latitude, and then easting and northing if there is a `system`.
 * @property {string | null} [system]
 * @property {number} [metres] Per pixel, for a photo without map coordinates.
 * @property {string} [source] Where a photo's `metres` come from.
 */

/** As on the server, this moves a centre off the border of two areas. */
const NUDGE = [0.0011, 0.0007];

/**
 * The grid's values at a pixel.
 * @param {number[][][]} grid
 * @param {{ width: number, height: number }} picture
 * @param {Point} point
 */
export function interpolated(grid, picture, [x, y]) {
  const cells = grid.length - 1;
  const [[column, across], [row, down]] = [x / picture.width, y / picture.height].map((share) => {
    const cell = Math.min(Math.max(Math.floor(share * cells), 0), cells - 1);
    return [cell, share * cells - cell];
  });
  /** @type {(from: number[], to: number[], share: number) => number[]} */
  const mixed = (from, to, share) => from.map((value, i) => value + share * (to[i] - value));
  const [upper, lower] = [grid[row], grid[row + 1]].map((points) => mixed(points[column], points[column + 1], across));
  return mixed(upper, lower, down);
}

/**
 * @param {number[]} values A point of the grid.
 * @param {string | null | undefined} system
 */
export function coordinatesText([, longitude, latitude, easting, northing], system) {
  const east = longitude - 360 * Math.round(longitude / 360);
  const degrees = `${Math.abs(latitude).toFixed(6)}° ${latitude < 0 ? "S" : "N"}, ${Math.abs(east).toFixed(6)}° ${east < 0 ? "W" : "E"}`;
  return system ? `${degrees} · ${easting.toFixed(1)}, ${northing.toFixed(1)} in ${system}` : degrees;
}

/**
 * The longest round length that fits into some pixels of the screen.
 * @param {number} metresPerPixel
 * @param {number} room
 */
export function scaleBar(metresPerPixel, room) {
  const power = 10 ** Math.floor(Math.log10(metresPerPixel * room));
  const metres = power * ([5, 2].find((step) => step * power <= metresPerPixel * room) ?? 1);
  const [size, unit] = metres >= 1000 ? [metres / 1000, "km"] : metres >= 1 ? [metres, "m"] : [metres * 100, "cm"];
  return { pixels: metres / metresPerPixel, text: `${Number(size.toPrecision(1))} ${unit}` };
}

/**
 * Whether a polygon holds a box's centre. A ring inside another is a hole.
 * @param {Point[][]} rings Each ends where it starts.
 * @param {number[]} box
 */
export function holds(rings, box) {
  const [x, y] = [0, 1].map((axis) => (box[axis] + box[axis + 2]) / 2 + NUDGE[axis]);
  let inside = false;
  for (const ring of rings) {
    for (let i = 1; i < ring.length; i++) {
      const [x1, y1] = ring[i - 1];
      const [x2, y2] = ring[i];
      if (y1 > y !== y2 > y && x < x1 + ((y - y1) * (x2 - x1)) / (y2 - y1)) inside = !inside;
    }
  }
  return inside;
}

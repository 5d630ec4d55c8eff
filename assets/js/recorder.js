// A canvas context that notes lines, polygons and text, so that a view can be saved as vectors.

/**
 * A canvas's colour, as #rrggbbaa.
 * @param {string} colour As a canvas or a computed style gives it: #rrggbb, rgb(…) or rgba(…).
 * @param {number} opacity
 */
export function hexOf(colour, opacity = 1) {
  const numbers = colour.startsWith("#")
    ? [1, 3, 5].map((start) => parseInt(colour.slice(start, start + 2), 16))
    : (colour.match(/[\d.]+/g) ?? []).map(Number);
  const [red = 0, green = 0, blue = 0, alpha = 1] = numbers;
  const bytes = [red, green, blue, 255 * alpha * opacity];
  return `#${bytes.map((byte) => Math.round(byte).toString(16).padStart(2, "0")).join("")}`;
}

/**
 * Wrap a context, which keeps the styles and measures text, so that drawing is only noted.
 * @param {any} real
 * @param {number[]} view The image's pixel at the canvas's top left corner comes first.
 * @param {number} zoom
 */
export function recorder(real, view, zoom) {
  /** @type {object[]} */
  const shapes = [];
  /** @type {object[]} */
  const texts = [];
  /** @type {{ points: number[][], closed: boolean }[]} */
  let path = [];
  /** @type {(x: number, y: number) => number[]} */
  const inImage = (x, y) => [view[0] + x / zoom, view[1] + y / zoom];
  /** @type {(x: number, y: number, width: number, height: number) => typeof path[0]} */
  const rectangle = (x, y, width, height) => ({
    points: [inImage(x, y), inImage(x + width, y), inImage(x + width, y + height), inImage(x, y + height)],
    closed: true,
  });
  const filled = () => ({ fill: hexOf(real.fillStyle, real.globalAlpha) });
  const stroked = () => ({
    stroke: hexOf(real.strokeStyle, real.globalAlpha),
    width: real.lineWidth / zoom,
    dashed: real.getLineDash().length > 0,
  });
  /** @type {(parts: typeof path, look: object) => void} */
  const note = (parts, look) => parts.forEach((part) => shapes.push({ ...part, ...look }));
  /** @type {Record<string | symbol, (...values: any[]) => unknown>} */
  const noted = {
    beginPath: () => (path = []),
    moveTo: (x, y) => path.push({ points: [inImage(x, y)], closed: false }),
    lineTo: (x, y) => (path.length ? path[path.length - 1].points.push(inImage(x, y)) : noted.moveTo(x, y)),
    closePath: () => path.length && (path[path.length - 1].closed = true),
    rect: (x, y, width, height) => path.push(rectangle(x, y, width, height)),
    stroke: () => note(path, stroked()),
    fill: () => note(path, filled()),
    strokeRect: (x, y, width, height) => note([rectangle(x, y, width, height)], stroked()),
    fillRect: (x, y, width, height) => note([rectangle(x, y, width, height)], filled()),
    fillText: (text, x, y) => {
      const size = parseFloat(real.font.match(/[\d.]+px/)[0]) / zoom;
      texts.push({ text, at: inImage(x, y), size, colour: filled().fill });
    },
  };
  const context = new Proxy(real, {
    get: (target, name) => noted[name] ?? (typeof target[name] === "function" ? target[name].bind(target) : target[name]),
    set: (target, name, value) => Reflect.set(target, name, value),
  });
  return { context, shapes, texts };
}

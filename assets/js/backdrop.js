// The picture under the boxes, at whichever resolution the zoom needs.

const SMALL_SIDE = 2048;
const KEPT_TILES = 200;

export function loadImage(url, onload) {
  return Object.assign(new Image(), { onload, src: url });
}

export class Backdrop {
  constructor(picture, changed) {
    Object.assign(this, { picture, changed, tiles: new Map() });
    this.whole = loadImage(picture.url, () => {
      this.small = shrunk(this.whole);
      changed();
    });
  }

  /** `view` is the visible box, and the context already maps image pixels to the screen. */
  draw(context, view, zoom) {
    if (!this.small) return;
    const { width, height, tiles } = this.picture;
    // Scaling 20 megapixels down for every frame would make panning stutter.
    const source = zoom * width <= this.small.width ? this.small : this.whole;
    context.imageSmoothingEnabled = zoom < 4 || Boolean(tiles);
    context.drawImage(source, 0, 0, width, height);
    if (tiles && zoom * width > this.whole.width) this.drawTiles(context, view, zoom);
  }

  drawTiles(context, view, zoom) {
    const { width, height, tiles, tile } = this.picture;
    const level = Math.max(0, Math.floor(Math.log2(1 / zoom))), side = tile * 2 ** level;
    context.imageSmoothingEnabled = zoom < 4;
    for (let x = Math.max(0, Math.floor(view[0] / side)); x * side < Math.min(view[2], width); x++) {
      for (let y = Math.max(0, Math.floor(view[1] / side)); y * side < Math.min(view[3], height); y++) {
        const url = `${tiles}/${level}/${x}/${y}`, image = this.tiles.get(url) ?? loadImage(url, this.changed);
        this.tiles.delete(url);
        this.tiles.set(url, image);
        const size = [Math.min(side, width - x * side), Math.min(side, height - y * side)];
        if (image.naturalWidth) context.drawImage(image, x * side, y * side, ...size);
      }
    }
    for (const url of [...this.tiles.keys()].slice(0, -KEPT_TILES)) this.tiles.delete(url);
  }
}

function shrunk(image) {
  const ratio = SMALL_SIDE / Math.max(image.width, image.height);
  if (ratio >= 1) return image;
  const canvas = new OffscreenCanvas(Math.ceil(image.width * ratio), Math.ceil(image.height * ratio));
  const context = Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" });
  context.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas;
}

// The scale bar and the pointer's coordinates, in a corner of the stage.

import { h } from "./dom.js";
import { coordinatesText, interpolated, scaleBar } from "./ground.js";

const BAR_ROOM = 140;

export class GroundReadout {
  /** @param {any} stage */
  constructor(stage) {
    this.stage = stage;
    /** @type {import("./ground.js").Ground | null} */
    this.ground = null;
    this.bar = h(".scale-bar");
    this.coordinates = h("output.coordinates");
    this.element = h(".ground", { hidden: true }, this.bar, this.coordinates);
  }

  /** @param {import("./ground.js").Ground | null} ground */
  show(ground) {
    this.ground = ground;
    this.element.hidden = !ground;
    this.coordinates.value = ground?.source ? `from ${ground.source}` : "";
  }

  /** Fit the bar to the zoom, at the middle of the view. */
  update() {
    if (!this.ground) return;
    const { picture, x, y, zoom } = this.stage;
    const { grid, metres = 0 } = this.ground;
    const { pixels, text } = scaleBar((grid ? interpolated(grid, picture, [x, y])[0] : metres) / zoom, BAR_ROOM);
    this.bar.style.width = `${pixels}px`;
    this.bar.textContent = grid ? text : `≈ ${text}`;
  }

  /** @param {number[]} point */
  pointAt(point) {
    if (!this.ground?.grid) return;
    this.coordinates.value = coordinatesText(interpolated(this.ground.grid, this.stage.picture, point), this.ground.system);
  }
}

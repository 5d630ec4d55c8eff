// A stage whose picture is a video's current frame, with the controls that play it.

import { button, h } from "../dom.js";
import { Stage } from "../stage.js";

/** Seconds by which a seek aims inside its frame, so that rounding cannot land on the one before. */
const INSIDE = 0.002;

export class VideoStage extends Stage {
  /** @param {object} owner As for a `Stage`. */
  constructor(owner) {
    super(owner);
    /** The frame on screen. @type {number} */
    this.index = 0;
    /** @type {import("./tracks.js").TrackTable | null} */
    this.timeline = null;
    // The frame is copied at the moment its time is known, so its boxes are never a frame late.
    this.still = document.createElement("canvas");
    this.video = h("video", { muted: true, playsInline: true, preload: "auto", hidden: true });
    this.playButton = button("Play", () => this.togglePlay(), { className: "play" });
    const oninput = () => this.seek(this.seeker.valueAsNumber);
    this.seeker = h("input", { type: "range", min: 0, value: 0, oninput, "aria-label": "Frame" });
    this.clock = h("output");
    this.controls = h(".transport", {}, this.playButton, this.seeker, this.clock, this.video);
    this.video.onplay = () => (this.playButton.textContent = "Pause");
    this.video.onpause = () => (this.playButton.textContent = "Play");
    this.video.onloadeddata = this.video.onseeked = () => this.capture(this.video.currentTime);
    this.watchFrames();
  }

  /**
   * Show a video as far as a timeline goes. The same video again keeps its place and zoom.
   * @param {string} url
   * @param {number[]} size
   * @param {import("./tracks.js").TrackTable} timeline
   */
  setVideo(url, [width, height], timeline) {
    this.timeline = timeline;
    this.seeker.max = timeline.frames - 1;
    if (this.picture?.url === url) {
      this.seek(this.index);
      return;
    }
    this.picture = { url, width, height };
    Object.assign(this.still, { width, height });
    this.backdrop = /** @type {any} */ ({ draw: this.drawStill.bind(this) });
    this.index = 0;
    this.video.src = url;
    this.playButton.textContent = "Play";
    this.fit();
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number[]} view
   * @param {number} zoom
   */
  drawStill(context, view, zoom) {
    context.imageSmoothingEnabled = zoom < 4;
    context.drawImage(this.still, 0, 0);
  }

  watchFrames() {
    this.video.requestVideoFrameCallback((/** @type {number} */ now, /** @type {{ mediaTime: number }} */ frame) => {
      this.capture(frame.mediaTime);
      this.watchFrames();
    });
  }

  /** @param {number} seconds */
  capture(seconds) {
    if (!this.timeline || !this.backdrop) return;
    const last = this.timeline.frames - 1;
    // After a cancelled detection, the video is longer than its tracks.
    if (seconds > this.timeline.seconds(last) + 2 * INSIDE && !this.video.ended) {
      this.video.pause();
      this.seek(last);
      return;
    }
    this.still.getContext("2d")?.drawImage(this.video, 0, 0);
    this.backdrop.small = this.still;
    this.index = this.timeline.frameAt(seconds);
    if (!this.video.seeking) this.seeker.value = this.index;
    this.clock.value = `${this.seconds.toFixed(2)} s · frame ${this.index + 1} of ${last + 1}`;
    this.redraw(true);
  }

  get seconds() {
    return this.timeline?.seconds(this.index) ?? 0;
  }

  /** @param {number} frame */
  seek(frame) {
    if (!this.timeline) return;
    const within = Math.min(Math.max(frame, 0), this.timeline.frames - 1);
    this.video.currentTime = this.timeline.seconds(within) + INSIDE;
  }

  /** @param {number} frames */
  step(frames) {
    this.video.pause();
    if (this.timeline) this.seek(this.timeline.frameAt(this.video.currentTime) + frames);
  }

  togglePlay() {
    if (!this.video.paused) {
      this.video.pause();
      return;
    }
    if (this.index === Number(this.seeker.max)) this.seek(0);
    // A pause before the first frame has played rejects the promise.
    this.video.play().catch(() => {});
  }
}

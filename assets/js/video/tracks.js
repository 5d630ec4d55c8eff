// One run's tracks in a video: which boxes a frame has, and what is counted at a confidence.

/**
 * @typedef {{ id: number, label: string, confidence: number, frame: number, duration: number, distance: number }} Track
 * @typedef {{ frame: number, line: number, direction: string, track: number }} Crossing
 * @typedef {{ frames: number, boxes: number, tracks: Track[] }} Described
 * @typedef {{ box: number[], score: number, track: Track, speed: number, corners: number[] | null }} Mark
 * @typedef {(track: Track) => boolean} Filter
 */

/** A frame's row is its seconds, its number of boxes, and the 3×3 homography from the ground to it. */
const FRAME_COLUMNS = 11;
/** A box's row is its four sides and then these. Its place and speed are on the ground. */
const [SCORE, TRACK, GROUND, SPEED, CORNERS] = [4, 5, 6, 8, 9];
const TRAIL = 30;

/**
 * Move a point by a homography.
 * @param {ArrayLike<number>} matrix Nine numbers, row by row.
 * @param {ArrayLike<number>} point
 */
export function project(matrix, point) {
  const [x, y, depth] = [0, 3, 6].map((i) => matrix[i] * point[0] + matrix[i + 1] * point[1] + matrix[i + 2]);
  return [x / depth, y / depth];
}

/**
 * How many of some tracks each class has.
 * @param {Track[]} tracks
 */
export function countByClass(tracks) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const { label } of tracks) counts.set(label, (counts.get(label) ?? 0) + 1);
  return counts;
}

export class TrackTable {
  /**
   * @param {Described} described
   * @param {Float32Array} numbers The frames' rows, and then the boxes' rows.
   */
  constructor({ frames, boxes, tracks }, numbers) {
    this.frames = frames;
    this.frameRows = numbers.subarray(0, frames * FRAME_COLUMNS);
    this.boxRows = numbers.subarray(frames * FRAME_COLUMNS);
    this.columns = this.boxRows.length / boxes;
    this.tracks = new Map(tracks.map((track) => [track.id, track]));
    this.starts = [0];
    for (let frame = 0; frame < frames; frame++) {
      this.starts.push(this.starts[frame] + this.frameRows[frame * FRAME_COLUMNS + 1]);
    }
  }

  /** @param {number} frame */
  seconds(frame) {
    return this.frameRows[frame * FRAME_COLUMNS];
  }

  /**
   * The frame that is on screen at a time.
   * @param {number} seconds
   */
  frameAt(seconds) {
    let low = 0;
    let high = this.frames - 1;
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      // Browsers round times, some of them to a millisecond.
      if (this.seconds(middle) <= seconds + 0.001) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  /** @param {number} frame */
  pose(frame) {
    return this.frameRows.subarray(frame * FRAME_COLUMNS + 2, (frame + 1) * FRAME_COLUMNS);
  }

  /**
   * Where a point of a frame is on the ground, in the first frame's pixels.
   * @param {number} frame
   * @param {number[]} point
   */
  toGround(frame, point) {
    const [a, b, c, d, e, f, g, h, i] = this.pose(frame);
    const adjugate = [
      e * i - f * h, c * h - b * i, b * f - c * e,
      f * g - d * i, a * i - c * g, c * d - a * f,
      d * h - e * g, b * g - a * h, a * e - b * d,
    ];
    return project(adjugate, point);
  }

  /**
   * The rows of a frame's boxes, each with its track.
   * @param {number} frame
   * @param {Filter} isShown
   * @returns {Generator<[Float32Array, Track]>}
   */
  *rows(frame, isShown) {
    for (let index = this.starts[frame]; index < this.starts[frame + 1]; index++) {
      const row = this.boxRows.subarray(index * this.columns, (index + 1) * this.columns);
      const track = this.tracks.get(row[TRACK]);
      if (track && isShown(track)) yield [row, track];
    }
  }

  /**
   * @param {number} frame
   * @param {Filter} isShown
   * @returns {Mark[]}
   */
  marks(frame, isShown) {
    return [...this.rows(frame, isShown)].map(([row, track]) => ({
      box: [...row.subarray(0, SCORE)],
      score: row[SCORE],
      track,
      speed: row[SPEED],
      corners: row.length > CORNERS ? [...row.subarray(CORNERS)] : null,
    }));
  }

  /**
   * Where each track has lately been on the ground, in this frame's pixels.
   * @param {number} frame
   * @param {Filter} isShown
   */
  trails(frame, isShown) {
    /** @type {Map<Track, number[][]>} */
    const trails = new Map();
    for (const [, track] of this.rows(frame, isShown)) trails.set(track, []);
    const pose = this.pose(frame);
    for (let earlier = Math.max(0, frame - TRAIL + 1); earlier <= frame; earlier++) {
      for (const [row, track] of this.rows(earlier, isShown)) {
        trails.get(track)?.push(project(pose, row.subarray(GROUND)));
      }
    }
    return trails;
  }

  /**
   * The objects in view over time, by class, at evenly spaced frames.
   * @param {Filter} isShown
   * @param {number} mostPoints
   */
  inView(isShown, mostPoints) {
    const step = Math.ceil(this.frames / mostPoints);
    const frames = Array.from({ length: Math.ceil(this.frames / step) }, (_, i) => i * step);
    return {
      seconds: frames.map((frame) => this.seconds(frame)),
      counts: frames.map((frame) => countByClass([...this.rows(frame, isShown)].map(([, track]) => track))),
    };
  }

  /**
   * The tracks that crossed one line in one direction, once for each time.
   * @param {Crossing[]} crossings
   * @param {{ line: number, direction: string, until?: number }} which
   * @param {Filter} isShown
   */
  crossed(crossings, { line, direction, until = Infinity }, isShown) {
    return crossings
      .filter((each) => each.line === line && each.direction === direction && each.frame <= until)
      .flatMap((each) => this.tracks.get(each.track) ?? [])
      .filter(isShown);
  }
}

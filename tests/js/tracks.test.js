import assert from "node:assert/strict";
import test from "node:test";

import { countCharts } from "../../assets/js/video/counts.js";
import { TrackTable, project } from "../../assets/js/video/tracks.js";

const STILL = [1, 0, 0, 0, 1, 0, 0, 0, 1];
const TURNED = [0, -2, 100, 2, 0, 5, 0.001, 0, 1];
const tracks = [{ id: 1, label: "car", confidence: 0.9 }, { id: 2, label: "bus", confidence: 0.2 }];
const table = new TrackTable({ frames: 3, boxes: 3, tracks }, Float32Array.from([
  ...[0, 2, ...STILL], ...[0.04, 0, ...STILL], ...[0.5, 1, ...TURNED],
  ...[0, 0, 10, 10, 0.5, 1, 5, 5, 0], ...[20, 0, 30, 10, 0.25, 2, 25, 5, 0], ...[85, 10, 95, 20, 0.75, 1, 0, 5, 3],
]));
const all = () => true;
const confident = (track) => track.confidence > 0.5;

test("a frame lasts until the next one, however uneven their times", () => {
  assert.deepEqual([0, 0.03, 0.0399, 0.49, 0.5, 9].map((seconds) => table.frameAt(seconds)), [0, 0, 1, 1, 2, 2]);
});

test("a frame has the boxes of the tracks that are shown, and none past the last", () => {
  assert.deepEqual([0, 1, 2, 3].map((frame) => table.marks(frame, all).length), [2, 0, 1, 0]);
  assert.deepEqual(table.marks(0, confident), [{ box: [0, 0, 10, 10], score: 0.5, track: tracks[0], speed: 0, corners: null }]);
});

test("a point drawn on a turned frame lands on the ground, and trails turn with the frame", () => {
  assert.deepEqual(table.toGround(2, project(TURNED, [30, 40])).map(Math.round), [30, 40]);
  assert.deepEqual(table.trails(2, all).get(tracks[0]).map((point) => point.map(Math.round)), [[90, 15], [90, 5]]);
});

test("crossings are counted by line and direction, up to a frame", () => {
  const crossings = [[0, 1, "up", 1], [2, 1, "up", 2], [2, 1, "down", 1], [2, 2, "up", 1]]
    .map(([frame, line, direction, track]) => ({ frame, line, direction, track }));
  const up = { line: 1, direction: "up" };
  assert.deepEqual(table.crossed(crossings, up, all), tracks);
  assert.deepEqual(table.crossed(crossings, up, confident), [tracks[0]]);
  assert.deepEqual(table.crossed(crossings, { ...up, until: 1 }, all), [tracks[0]]);
});

test("two runs' charts share their axes", () => {
  const busy = { seconds: [0, 0.1], counts: [new Map([["car", 20]]), new Map()] };
  const [a, b] = countCharts([{ title: "a", series: table.inView(all, 9) }, { title: "b", series: busy }], () => "red");
  assert.deepEqual(a.data.map((line) => line.y), [[1, 0, 1], [1, 0, 0]]);
  for (const { layout } of [a, b]) assert.deepEqual([layout.xaxis.range, layout.yaxis.range], [[0, 0.5], [0, 21]]);
});

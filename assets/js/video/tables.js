// The tables under the player: crossings by line and direction, and one run's tracks.

import { button, h } from "../dom.js";
import { countByClass } from "./tracks.js";

/** @typedef {import("./tracks.js").Track} Track */

const MOST_LISTED = 200;
const KM_H = 3.6;

/**
 * A speed in pixels a second as text, which is empty without a scale.
 * @param {number} speed
 * @param {number | null} metresPerPixel
 */
export function speedText(speed, metresPerPixel) {
  return metresPerPixel ? `${(speed * metresPerPixel * KM_H).toFixed(1)} km/h` : "";
}

/**
 * @param {string} name
 * @param {string[]} titles
 * @param {unknown[][]} rows
 */
function table(name, titles, rows) {
  const head = h("tr", {}, titles.map((title) => h("th", {}, title)));
  const body = rows.map((cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell))));
  return h(`table.${name}`, {}, h("thead", {}, head), h("tbody", {}, body));
}

/** @param {{ line: number, direction: string, tracks: Track[] }[]} rows */
export function crossingsTable(rows) {
  const labels = [...countByClass(rows.flatMap((row) => row.tracks)).keys()].sort();
  return table("crossings", ["Line", "Going", ...labels, "All"], rows.map(({ line, direction, tracks }) => {
    const counts = countByClass(tracks);
    return [line, direction, ...labels.map((label) => counts.get(label) ?? 0), tracks.length];
  }));
}

/**
 * @param {Track[]} tracks
 * @param {number | null} metresPerPixel
 * @param {(track: Track) => void} show
 */
export function tracksTable(tracks, metresPerPixel, show) {
  const rows = tracks.slice(0, MOST_LISTED).map((track) => [
    button(`#${track.id}`, () => show(track)),
    track.label,
    track.confidence.toFixed(2),
    `${track.duration.toFixed(1)} s`,
    metresPerPixel ? `${(track.distance * metresPerPixel).toFixed(1)} m` : `${Math.round(track.distance)} px`,
    speedText(track.distance && track.distance / track.duration, metresPerPixel) || "–",
  ]);
  const titles = ["Track", "Class", "Confidence", "In view", "Distance", "Mean speed"];
  const rest = tracks.length > MOST_LISTED && h("p.hint", {}, `These are the first ${MOST_LISTED}. The download has all.`);
  return h(".track-list", {}, table("tracks", titles, rows), rest);
}

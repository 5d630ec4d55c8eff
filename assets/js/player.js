// Detected video: one model's, or two in step, with their counts over time.

import { navigate, parameter, remember } from "./address.js";
import { drawCharts } from "./charts.js";
import { button, h, notice, swatch } from "./dom.js";

const DRIFT = 0.08;
const RETRY = "Detect the whole video";

export function player({ videos: films, palette, address, stopped }, send) {
  const retry = () => navigate({ "option.stopped": null });
  if (stopped === parameter("image")) remember({ "option.stopped": stopped });
  if (!films.length) return notice({ message: "Detection of this video was cancelled.", action: RETRY }, retry);
  const videos = films.map((film, i) => h("video", { src: film.url, controls: i === 0, muted: true, playsInline: true }));
  const [leader, follower] = videos;
  if (follower) follow(leader, follower);
  const open = (screen) => () => {
    leader.pause();
    send("frame", { seconds: leader.currentTime, screen, address });
  };
  const counts = h("div");
  requestAnimationFrame(() => drawCharts(counts, films.map((film) => countChart(film, palette)), (point) => (leader.currentTime = point.x)));
  return h(".player", {},
    h(".toolbar", {}, h(".group", {}, "Open this frame in",
      button("Detect", open("detect")), button("Compare", open("compare")), button("Explain", open("explain"))),
      stopped && h(".group", {}, "Detection was cancelled.", button(RETRY, retry, { className: "primary" }))),
    h(".films", {}, films.map((film, i) => figure(film, videos[i], palette))), counts);
}

function follow(leader, follower) {
  const align = (slack) => {
    follower.playbackRate = leader.playbackRate;
    if (Math.abs(follower.currentTime - leader.currentTime) > slack) follower.currentTime = leader.currentTime;
  };
  leader.onplay = () => follower.play().catch(() => {});
  leader.onpause = () => (follower.pause(), align(0));
  leader.onseeking = leader.onratechange = () => align(0);
  leader.ontimeupdate = () => align(DRIFT);
}

function figure(film, video, palette) {
  const colour = (name) => palette[film.classes.indexOf(name) % palette.length];
  const objects = Object.entries(film.objects).map(([name, count]) => h("span.entry", {}, swatch(colour(name)), name, h("b", {}, count)));
  const files = film.files.map(({ title, url, name }) => h("a.download", { href: url, download: name }, title));
  const [done, total] = film.part?.map((count) => count.toLocaleString("en")) ?? [];
  const scope = `from confidence ${film.threshold.toFixed(2)}${film.part ? `, in the first ${done} of ${total} frames` : ""}`;
  return h("figure", {}, video,
    h(".legend", {}, h(`b.side.side-${film.side}`, {}, film.side.toUpperCase()), `${film.title} tracked`, objects.length ? objects : "nothing", h("span.hint", {}, scope)),
    h(".group", {}, files));
}

function countChart(film, palette) {
  const x = film.counts.map((row) => row[0]);
  const lines = film.classes.map((name, i) => ({
    x, y: film.counts.map((row) => row[i + 1]), name: name.replaceAll("<", "&lt;"), mode: "lines",
    line: { color: palette[i % palette.length], width: 1.6 },
  }));
  const axis = { gridcolor: "#94a3b840", zeroline: false, automargin: true };
  const layout = {
    height: 190, margin: { l: 10, r: 10, t: 6, b: 10 }, paper_bgcolor: "#0000", plot_bgcolor: "#0000", dragmode: false,
    showlegend: true, xaxis: { ...axis, title: { text: "seconds" } }, yaxis: axis,
  };
  return { title: `Objects in view: ${film.title}`, data: lines.filter((line) => line.y.some(Boolean)), layout };
}

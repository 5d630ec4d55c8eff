// Small pictures of a dataset's images.

import { h } from "./dom.js";

/** A browser has six connections to the studio, and the picture that was asked for needs some. */
const LANES = 2;

/** @type {[HTMLImageElement, string][]} */
const waiting = [];
let loading = 0;

function loadMore() {
  while (loading < LANES && waiting.length) {
    const [image, url] = /** @type {[HTMLImageElement, string]} */ (waiting.shift());
    if (!image.isConnected) continue;
    loading += 1;
    image.onload = image.onerror = (event) => {
      image.hidden = /** @type {Event} */ (event).type === "error";
      loading -= 1;
      loadMore();
    };
    image.src = url;
  }
}

/**
 * An image that loads in its turn, unless it has left the page by then.
 * @param {string} dataset
 * @param {string} name
 */
export function thumbnail(dataset, name) {
  const image = h("img", { alt: "", draggable: false });
  waiting.push([image, `/nadir/images/thumbnail?${new URLSearchParams({ dataset, image: name })}`]);
  queueMicrotask(loadMore);
  return image;
}

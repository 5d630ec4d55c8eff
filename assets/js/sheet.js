// HTML from one of the server's templates, which escape every value, and any plots below it.

import { drawCharts } from "./charts.js";
import { fill, h, notice } from "./dom.js";

export function mount(root) {
  return {
    show(value) {
      if (value.message) return fill(root, notice(value));
      const plots = h("div");
      fill(root, h(".study", {}, h("div", { innerHTML: value.html }), plots));
      if (value.charts) drawCharts(plots, value.charts);
    },
  };
}

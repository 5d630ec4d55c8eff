// HTML from one of the server's templates, which escape every value, and any plots below it.

import { drawCharts } from "./charts.js";
import { fill, h, notice } from "./dom.js";

export function mount(root) {
  return {
    show(value) {
      // The button that filled a sheet is what tries again; a refresh of the screen would not.
      if (value.message) return fill(root, notice({ message: value.message }));
      const plots = h("div");
      fill(root, h(".study", {}, h("div", { innerHTML: value.html }), plots));
      if (value.charts) drawCharts(plots, value.charts);
    },
  };
}

// The Evaluate screen: the verdict, the plots, and the objects behind a cell or a bar.

import { fading, navigate } from "./address.js";
import { drawCharts } from "./charts.js";
import { Crops } from "./crops.js";
import { button, fill, h, notice, sender } from "./dom.js";

const SUBJECT = ["dataset", "a", "b", "protocol", "split", "group_by", "threshold.a", "threshold.b"];

export function mount(root, trigger) {
  const send = sender(trigger), plots = h("div");
  const shows = fading(root, SUBJECT);
  // A plot that was drawn after the user had left the screen does not know its width.
  new ResizeObserver(() => {
    for (const plot of root.offsetParent ? plots.querySelectorAll(".js-plotly-plot") : []) {
      if (Math.abs(plot.querySelector("svg").clientWidth - plot.clientWidth) > 2) window.Plotly.Plots.resize(plot);
    }
  }).observe(root);
  return {
    show(study) {
      shows(study.address);
      if (study.message) return fill(root, notice(study, () => send("start")));
      const crops = new Crops(study, send);
      const link = (kind, title) => button(title, () => send("save", { kind, key: study.key, address: study.address }));
      const look = (view) => button([view.title, h("b", {}, view.count.toLocaleString("en"))], () => crops.show(view, shortcuts), { className: "entry" });
      const shortcuts = h(".toolbar", {},
        h(".group", {}, study.views.slice(0, 3).map(look), viewPicker(study.views, (view) => crops.show(view, shortcuts)),
          h("span.hint", {}, "or click any cell or bar below")),
        h(".group", {}, link("report", "Report (HTML)"), link("tables", "Tables (CSV, JSON)")));
      // The headline is HTML from the server's template, which escapes every value.
      fill(root, h(".study", {}, h("div", { innerHTML: study.headline }), thresholdLine(study.thresholds), shortcuts, plots));
      plots.querySelector(".crops")?.remove();
      drawCharts(plots, study.charts, (point, figure) => point.customdata && crops.show(point.customdata, figure.parentNode));
    },
  };
}

/** Errors are counted at the confidences on Compare's sliders. AP depends on none. */
function thresholdLine(sides) {
  const listed = (key) => sides.map((each) => `${each.side.toUpperCase()} ${each[key].toFixed(2)}`).join(", ");
  const use = (key) => () => navigate(Object.fromEntries(sides.map((each) => [`threshold.${each.side}`, key && String(each[key])])));
  const differ = (key) => sides.some((each) => each[key] !== each.shown);
  return h(".toolbar", {}, h(".group.thresholds", {},
    h("span.hint", {}, `Errors are counted from confidence ${listed("shown")}, as in Compare.`),
    differ("best") && button(`Use the best F1 here: ${listed("best")}`, use("best")),
    differ("usual") && button(`Use the usual: ${listed("usual")}`, use(null))));
}

function viewPicker(views, choose) {
  const options = views.map((view) => h("option", {}, `${view.title} (${view.count.toLocaleString("en")})`));
  const onchange = ({ target }) => target.selectedIndex && choose(views[target.selectedIndex - 1]);
  return h("select", { onchange, "aria-label": "Show objects" }, h("option", {}, "Show…"), options);
}

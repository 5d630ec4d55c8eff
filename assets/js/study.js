// The Evaluate screen: the verdict, the plots, and the objects behind a cell or a bar.

import { drawCharts } from "./charts.js";
import { Crops } from "./crops.js";
import { button, fill, h, notice, sender } from "./dom.js";

export function mount(root, trigger) {
  const send = sender(trigger), plots = h("div");
  return {
    show(study) {
      if (study.message) return fill(root, notice(study, () => send("start")));
      const crops = new Crops(study, send);
      const link = (kind, title) => h("a.download", { href: `/nadir/studies/${study.key}/${kind}`, download: "" }, title);
      const look = (view) => button([view.title, h("b", {}, view.count.toLocaleString("en"))], () => crops.show(view, shortcuts), { className: "entry" });
      const shortcuts = h(".toolbar", {},
        h(".group", {}, study.views.slice(0, 3).map(look), viewPicker(study.views, (view) => crops.show(view, shortcuts)),
          h("span.hint", {}, "or click any cell or bar below")),
        h(".group", {}, link("report", "Report (HTML)"), link("tables", "Tables (CSV, JSON)")));
      // The headline is HTML from the server's template, which escapes every value.
      fill(root, h(".study", {}, h("div", { innerHTML: study.headline }), shortcuts, plots));
      plots.querySelector(".crops")?.remove();
      drawCharts(plots, study.charts, (point, figure) => point.customdata && crops.show(point.customdata, figure.parentNode));
    },
  };
}

function viewPicker(views, choose) {
  const options = views.map((view) => h("option", {}, `${view.title} (${view.count.toLocaleString("en")})`));
  const onchange = ({ target }) => target.selectedIndex && choose(views[target.selectedIndex - 1]);
  return h("select", { onchange, "aria-label": "Show objects" }, h("option", {}, "Show…"), options);
}

// A against B on Evaluate: the verdict, the differences and the map, with the rest a click away.

import { fading, navigate, parameter, remember } from "./address.js";
import { drawCharts } from "./charts.js";
import { Crops } from "./crops.js";
import { button, choices, fill, h, notice, sender } from "./dom.js";
import { Gallery, pageIn } from "./gallery.js";
import { saveMenu } from "./save_menu.js";
import { slicer } from "./slicer.js";

const SUBJECT = ["dataset", "a", "b", "protocol", "split", "group_by", "threshold.a", "threshold.b", "option.geometry", "option.slice"];
/** The parts under the lead. A chart's section names its part. */
const PARTS = ["Scenes", "Scores", "Sizes and classes", "Kinds of error", "Attributes", "Curves", "The dataset"];

export function mount(root, trigger) {
  const send = sender(trigger);
  const shows = fading(root, SUBJECT);
  // A plot that was drawn after the user had left the screen does not know its width.
  new ResizeObserver(() => {
    for (const plot of root.offsetParent ? root.querySelectorAll(".js-plotly-plot") : []) {
      if (Math.abs(plot.querySelector("svg").clientWidth - plot.clientWidth) > 2) window.Plotly.Plots.resize(plot);
    }
  }).observe(root);
  return {
    show(study) {
      shows(study.address);
      purge(root);
      if (study.waits) fill(root, h("div"));
      else if (study.message) fill(root, notice(study, () => send("start")));
      else new Study(study, send).showIn(root);
    },
  };
}

/** A plot listens to the window until it is purged. */
function purge(element) {
  for (const plot of element.querySelectorAll(".js-plotly-plot")) window.Plotly.purge(plot);
}

class Study {
  constructor(study, send) {
    Object.assign(this, { study, send, crops: new Crops(study, send) });
    this.map = h(".map");
    this.shortcuts = h(".toolbar.shortcuts");
    this.tabs = h(".toolbar.parts");
    this.part = h(".part");
  }

  showIn(root) {
    const { study } = this;
    const look = (view) => button([view.title, h("b", {}, view.count.toLocaleString("en"))], () => this.list(view), { className: "entry" });
    fill(this.shortcuts,
      h(".group", {}, study.views.slice(0, 3).map(look), viewPicker(study.views, (view) => this.list(view)), h("span.hint", {}, "or click any cell or bar")),
      thresholdLine(study.thresholds));
    // The headline is HTML from the server's template, which escapes every value.
    fill(root, h(".study", {}, h("div", { innerHTML: study.headline }), h(".lead", {}, this.map, this.findings()), this.shortcuts, this.tabs, this.part));
    this.draw(this.map, "", this.shortcuts);
    this.showPart(PARTS.find((part) => part === parameter("option.part")) ?? PARTS[0]);
    this.reopenList();
  }

  ask(event, data) {
    this.send(event, { ...data, key: this.study.key, address: this.study.address });
  }

  list(selection) {
    this.crops.choose(selection, this.shortcuts);
  }

  reopenList() {
    const { views, findings, charts } = this.study;
    const isListed = (selection) => selection?.title === parameter("option.list");
    const clicksOf = (chart) => chart.data.flatMap((trace) => trace.customdata?.flat() ?? []);
    const lead = [...views, ...findings.map((finding) => finding.selection), ...charts.filter((chart) => !chart.section).flatMap(clicksOf)].find(isListed);
    const selection = lead ?? charts.flatMap(clicksOf).find(isListed);
    if (selection) this.crops.show(selection, lead ? this.shortcuts : this.part, pageIn("option.page"));
  }

  findings() {
    const item = ({ sentence, selection }) => h("li", {}, sentence, " ", selection && button("Show them", () => this.list(selection), { className: "link" }));
    return h(".findings", {}, h("b", {}, "What stands out"), h("ul", {}, this.study.findings.map(item)));
  }

  draw(element, section, anchor) {
    const charts = this.study.charts.filter((chart) => chart.section === section).map((chart) => ({ ...chart, section: "" }));
    drawCharts(element, charts, (point) => point.customdata && this.crops.choose(point.customdata, anchor));
  }

  showPart(part) {
    const { study } = this;
    const choose = (chosen) => {
      remember({ "option.part": chosen });
      if (this.part.nextSibling === this.crops.element) this.crops.close();
      this.showPart(chosen);
    };
    const save = (kind) => this.ask("save", { kind });
    fill(this.tabs, choices(Object.fromEntries(PARTS.map((name) => [name, name])), part, choose),
      h(".group", {}, saveMenu(save, "Figure"), button("Report (HTML)", () => save("report")), button("Tables (CSV, JSON)", () => save("tables"))));
    const plots = h("div");
    purge(this.part);
    fill(this.part,
      part === "Scenes" && new Gallery(study, this.send).element,
      part === "Scores" && h("div", { innerHTML: study.scores }),
      part === "Attributes" && slicer(study.sources, study.gaps, (sources) => this.ask("slice", { sources })),
      plots);
    this.draw(plots, part, this.part);
  }
}

/** Errors are counted at the confidences on Compare's sliders. AP depends on none. */
function thresholdLine(sides) {
  const listed = (key) => sides.map((each) => `${each.side.toUpperCase()} ${each[key].toFixed(2)}`).join(", ");
  const use = (key) => () => navigate(Object.fromEntries(sides.map((each) => [`threshold.${each.side}`, key && String(each[key])])));
  const differ = (key) => sides.some((each) => each[key] !== each.shown);
  return h(".group.thresholds", {},
    h("span.hint", {}, `Errors are counted from confidence ${listed("shown")}, as in Compare.`),
    differ("best") && button(`Use the best F1 here: ${listed("best")}`, use("best")),
    differ("usual") && button(`Use the usual: ${listed("usual")}`, use(null)));
}

function viewPicker(views, choose) {
  const options = views.map((view) => h("option", {}, `${view.title} (${view.count.toLocaleString("en")})`));
  const onchange = ({ target }) => target.selectedIndex && choose(views[target.selectedIndex - 1]);
  return h("select", { onchange, "aria-label": "Show objects" }, h("option", {}, "Show…"), options);
}

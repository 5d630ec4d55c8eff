// The FiftyOne App in a frame, with a shortcut to each saved view.

import { fill, h, notice, sender } from "./dom.js";

export function mount(root, trigger) {
  return {
    show(value) {
      if (value.message) return fill(root, notice(value, () => sender(trigger)("start")));
      const { path, views, description } = value;
      // Its first-visit notice would cover a third of the grid.
      localStorage.setItem("fiftyone-enterprise-tooltip-seen", "true");
      const frame = h("iframe.fiftyone", { src: path, title: "FiftyOne" });
      const alone = h("a.download", { href: path, target: "_blank" }, "Open in a tab");
      const onchange = ({ target }) => (frame.src = alone.href = path + (target.value && `&view=${target.value}`));
      const options = Object.entries(views).map(([title, slug]) => h("option", { value: slug }, title));
      const picker = h("select", { onchange, "aria-label": "Saved view" }, h("option", { value: "" }, "Every image"), options);
      fill(root, h(".toolbar", {}, h(".group", {}, picker, h("span.hint", {}, description)), alone), frame);
    },
  };
}

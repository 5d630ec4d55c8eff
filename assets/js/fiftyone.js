// The FiftyOne App in a frame, with a shortcut to each saved view.

import { parameter, remember } from "./address.js";
import { fill, h, notice, sender } from "./dom.js";

const STALE = "FiftyOne no longer holds these results: the studio was restarted, or another tab has scored since.";
const EVERY_IMAGE = "every-image";

// The App reads its theme from this key, and follows it when another window changes it.
const shareTheme = () => localStorage.setItem("mui-mode", document.body.classList.contains("dark") ? "dark" : "light");

export function mount(root, trigger) {
  let timer;
  new MutationObserver(shareTheme).observe(document.body, { attributeFilter: ["class"] });
  return {
    show(value) {
      clearInterval(timer);
      if (value.message) return fill(root, notice(value, () => sender(trigger)("start")));
      const { path, views, description, version, opening } = value;
      // Its first-visit notice would cover a third of the grid.
      localStorage.setItem("fiftyone-enterprise-tooltip-seen", "true");
      shareTheme();
      const frame = h("iframe.fiftyone", { title: "FiftyOne" });
      const alone = h("a.download", { target: "_blank" }, "Open in a tab");
      const options = Object.entries(views).map(([title, slug]) => h("option", { value: slug }, title));
      const picker = h("select", { "aria-label": "Saved view" }, h("option", { value: "" }, "Every image"), options);
      let shown, loading;
      const name = (slug) => {
        shown = picker.value = slug;
        alone.href = path + (slug && `&view=${encodeURIComponent(slug)}`);
        remember({ "option.view": slug || EVERY_IMAGE });
      };
      const open = (slug) => (name(slug), (loading = true), frame.contentWindow.location.replace(alone.href));
      picker.onchange = () => open(picker.value);
      frame.onload = () => (loading = frame.contentWindow.location.href === "about:blank");
      fill(root, h(".toolbar", {}, h(".group", {}, picker, h("span.hint", {}, description)), alone), frame);
      const wanted = parameter("option.view");
      open(wanted === EVERY_IMAGE ? "" : (Object.values(views).find((slug) => slug === wanted) ?? opening));
      timer = setInterval(async () => {
        if (!root.offsetParent || !document.hasFocus()) return;
        const inApp = new URLSearchParams(frame.contentWindow.location.search);
        if (!loading && inApp.has("proxy") && (inApp.get("view") ?? "") !== shown) name(inApp.get("view") ?? "");
        const asked = timer, pushed = await fetch("/fiftyone/versions").then((reply) => reply.json()).catch(() => null);
        if (asked === timer && pushed && !pushed.includes(version)) this.show({ message: STALE, action: "Show them again" });
      }, 1500);
    },
  };
}

// Plotly figures from the server, in sections. The report embeds this file, so it imports nothing.

let loading;
/** The studio draws charts for print. In a report, Plotly's own button saves them. */
const saving = import.meta.url.endsWith("/charts.js") && import("./save_menu.js");
const CONFIG = saving
  ? { displayModeBar: false, responsive: true }
  : { modeBarButtons: [["toImage"]], toImageButtonOptions: { format: "svg" }, displaylogo: false, responsive: true };

// A plot holds its text's colour as a value, so it must be told when the page turns dark or light.
new MutationObserver(() => {
  for (const plot of document.querySelectorAll(".nadir .js-plotly-plot")) {
    const { color } = getComputedStyle(plot.closest(".nadir"));
    if (color !== plot.layout.font.color) window.Plotly.update(plot, { "textfont.color": color }, { "font.color": color });
  }
}).observe(document.body, { attributeFilter: ["class"] });

function plotly() {
  loading ??= window.Plotly ?? new Promise((resolve) => {
    const onload = () => resolve(window.Plotly);
    document.head.append(Object.assign(document.createElement("script"), { src: "/nadir/plotly.js", onload }));
  });
  return loading;
}

function element(tag, className, textContent = "") {
  return Object.assign(document.createElement(tag), { className, textContent });
}

/** Drawing the same titles again only updates them. `onclick` gets the point and its figure. */
export async function drawCharts(root, charts, onclick) {
  const [library, titles] = [await plotly(), charts.map((chart) => chart.title).join("\n")];
  const { saveChart } = await saving;
  if (!root.isConnected) return;
  if (root.dataset.titles !== titles) {
    root.querySelectorAll(".plot").forEach((plot) => library.purge(plot));
    root.replaceChildren(...sections(charts, saveChart));
    root.dataset.titles = titles;
  }
  const plots = [...root.querySelectorAll(".plot")], { color, fontFamily } = getComputedStyle(root.closest(".nadir") ?? root);
  for (const [i, { data, layout }] of charts.entries()) {
    const font = { color, family: fontFamily, size: 11 };
    // Plotly would pick a cell's text colour as if the page were white.
    const traces = data.map((trace) => ({ ...trace, textfont: font }));
    await library.react(plots[i], traces, { ...layout, font }, CONFIG);
    plots[i].removeAllListeners("plotly_click");
    plots[i].on("plotly_click", ({ points }) => onclick?.(points[0], plots[i].parentNode));
  }
}

function sections(charts, saveChart) {
  const parts = [];
  for (const [i, { section, title, layout }] of charts.entries()) {
    if (i === 0 || section !== charts[i - 1].section) {
      if (section) parts.push(element("h3", "", section));
      parts.push(element("div", "charts"));
    }
    const [figure, plot] = [element("figure", "chart"), element("div", "plot")];
    plot.style.height = `${layout.height}px`;
    figure.append(element("figcaption", "", title), plot);
    if (saveChart) figure.append(saveChart(() => ({ title, data: plot.data, layout: plot.layout })));
    parts.at(-1).append(figure);
  }
  return parts;
}

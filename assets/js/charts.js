// Plotly figures from the server, in sections. The report embeds this file, so it imports nothing.

let loading;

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
  if (root.dataset.titles !== titles) {
    root.querySelectorAll(".plot").forEach((plot) => library.purge(plot));
    root.replaceChildren(...sections(charts));
    root.dataset.titles = titles;
  }
  const plots = [...root.querySelectorAll(".plot")], { color, fontFamily } = getComputedStyle(root);
  for (const [i, { data, layout }] of charts.entries()) {
    const font = { color, family: fontFamily, size: 11 };
    // Plotly would pick a cell's text colour as if the page were white.
    const traces = data.map((trace) => ({ ...trace, textfont: font }));
    await library.react(plots[i], traces, { ...layout, font }, { displayModeBar: false, responsive: true });
    plots[i].removeAllListeners("plotly_click");
    plots[i].on("plotly_click", ({ points }) => onclick?.(points[0], plots[i].parentNode));
  }
}

function sections(charts) {
  const parts = [];
  for (const [i, { section, title, layout }] of charts.entries()) {
    if (i === 0 || section !== charts[i - 1].section) {
      if (section) parts.push(element("h3", "", section));
      parts.push(element("div", "charts"));
    }
    const [figure, plot] = [element("figure", "chart"), element("div", "plot")];
    plot.style.height = `${layout.height}px`;
    figure.append(element("figcaption", "", title), plot);
    parts.at(-1).append(figure);
  }
  return parts;
}

// Charts of the objects in view over time.

/** @typedef {{ seconds: number[], counts: Map<string, number>[] }} Series */

/**
 * A Plotly figure for each run. All have the same axes, so that they can be compared by eye.
 * @param {{ title: string, series: Series }[]} runs
 * @param {(label: string) => string} colourOf
 */
export function countCharts(runs, colourOf) {
  const most = Math.max(1, ...runs.flatMap(({ series }) => series.counts.map((counts) => Math.max(0, ...counts.values()))));
  const end = Math.max(...runs.map(({ series }) => series.seconds.at(-1) ?? 0));
  const axis = { gridcolor: "#94a3b840", zeroline: false, automargin: true };
  return runs.map(({ title, series: { seconds, counts } }) => ({
    title: `Objects in view: ${title}`,
    data: [...new Set(counts.flatMap((each) => [...each.keys()]))].map((label) => ({
      x: seconds,
      y: counts.map((each) => each.get(label) ?? 0),
      name: label.replaceAll("<", "&lt;"),
      mode: "lines",
      line: { color: colourOf(label), width: 1.6, shape: "hv" },
    })),
    layout: {
      height: 190,
      margin: { l: 10, r: 10, t: 6, b: 10 },
      paper_bgcolor: "#0000",
      plot_bgcolor: "#0000",
      dragmode: false,
      showlegend: false,
      xaxis: { ...axis, range: [0, end], title: { text: "seconds" } },
      yaxis: { ...axis, range: [0, most * 1.05], dtick: Math.ceil(most / 6) },
    },
  }));
}

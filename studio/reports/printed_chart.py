"""A chart of the page, drawn again for print. It reads the parts of Plotly's JSON that we use."""

import html
import re
import textwrap
from collections import defaultdict
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from numpy.typing import NDArray
from plotly.colors import unlabel_rgb

from studio.common.palette import CHART_COLOURS
from studio.reports.printing import printed_figure

WIDTH = 3.0
"""Inches of the plotting area, so that the chart with its labels fills one column of a paper."""
HEIGHT = 1.9
CELL = (0.42, 0.25)
"""The least inches for a cell of a heatmap."""
LEVEL_CHARACTERS = 14
"""To the inch. Longer labels on an axis are slanted."""
LINE_STYLES = {"dash": "--", "dot": ":", "dashdot": "-."}
Json = dict[str, Any]


def write_chart(traces: list[Json], layout: Json, path: Path) -> None:
    """Draw bars, lines, points or a heatmap, in the format of the path's suffix."""
    traces = [trace for trace in traces if trace.get("visible", True) is True]
    names = {axis: _categories(traces, axis) for axis in "xy"}
    is_grid = any(trace.get("type") == "heatmap" for trace in traces)
    width = max(WIDTH, CELL[0] * len(names["x"])) if is_grid else WIDTH
    height = max(0.65 * HEIGHT, CELL[1] * len(names["y"])) if names["y"] else HEIGHT
    with printed_figure(path) as figure:
        axes = figure.add_axes((0, 0, width, height), axisbelow=True)
        entries = _draw_traces(axes, traces, layout, names)
        for axis in "xy":
            _draw_axis(axes, axis, layout.get(f"{axis}axis", {}), names[axis])
        if sum(map(len, map(plain, names["x"]))) > LEVEL_CHARACTERS * width:
            for label in axes.get_xticklabels():
                label.set(rotation=35, ha="right", rotation_mode="anchor")
        axes.tick_params(length=0 if is_grid else 2, width=0.4, pad=2)
        axes.spines[list(axes.spines) if is_grid else ["top", "right"]].set_visible(False)
        if entries and layout.get("showlegend", len(entries) > 1):
            _draw_legend(axes, entries)


def plain(text: object) -> str:
    """Turn Plotly's markup, in which users' text is escaped, into the text that it shows."""
    return html.unescape(re.sub(r"<[^>]*>", "", str(text).replace("<br>", "\n")))


def _categories(traces: list[Json], axis: str) -> list[str]:
    values = (value for trace in traces for value in trace.get(axis, []))
    return list(dict.fromkeys(value for value in values if isinstance(value, str)))


def _positions(trace: Json, axis: str, names: dict[str, list[str]]) -> NDArray[np.float64]:
    places = {name: place for place, name in enumerate(names[axis])}
    return np.array([places.get(value, value) for value in trace.get(axis, [])], dtype=float)


def _rgba(colour: str) -> tuple[float, float, float, float]:
    if not colour.startswith("rgb"):
        return to_rgba(colour)
    red, green, blue = unlabel_rgb(colour)
    alpha = float(colour.rstrip(")").split(",")[3]) if colour.startswith("rgba") else 1.0
    return red / 255, green / 255, blue / 255, alpha


def _draw_traces(
    axes: Axes, traces: list[Json], layout: Json, names: dict[str, list[str]]
) -> list[tuple[Any, str]]:
    """Draw each trace, and return the legend's entries."""
    usual_colours = cycle(layout.get("colorway", CHART_COLOURS))
    bars = sum(trace.get("type") == "bar" for trace in traces)
    drawn: dict[str, int] = defaultdict(int)
    entries = []
    for trace in traces:
        kind = trace.get("type", "scatter")
        x = _positions(trace, "x", names)
        y = _positions(trace, "y", names)
        given = trace.get("line", {}).get("color") or trace.get("marker", {}).get("color")
        colour = _rgba(given or next(usual_colours))
        handle: Any = None
        if kind == "heatmap":
            _draw_cells(axes, trace)
        elif kind == "bar":
            offset = 0.8 * ((drawn[kind] + 0.5) / bars - 0.5)
            handle = axes.bar(x + offset, y, 0.8 / bars, color=colour)
        else:
            handle = _draw_points(axes, trace, x, y, colour)
        drawn[kind] += 1
        if handle and trace.get("name") and trace.get("showlegend", True):
            entries.append((handle, plain(trace["name"])))
    return entries


def _draw_cells(axes: Axes, trace: Json) -> None:
    stops = [(place, _rgba(colour)) for place, colour in trace["colorscale"]]
    values = np.array(trace["z"], dtype=float)
    axes.pcolormesh(
        np.arange(values.shape[1] + 1) - 0.5,
        np.arange(values.shape[0] + 1) - 0.5,
        values,
        cmap=LinearSegmentedColormap.from_list("", stops),
        vmin=trace.get("zmin"),
        vmax=trace.get("zmax"),
        edgecolor="white",
        linewidth=0.8,
    )
    for row, texts in enumerate(trace.get("text", [])):
        for column, text in enumerate(texts):
            axes.text(column, row, plain(text), ha="center", va="center", size=6)


def _draw_points(
    axes: Axes, trace: Json, x: NDArray[np.float64], y: NDArray[np.float64], colour: Any
) -> Artist:
    mode = trace.get("mode", "lines")
    line = trace.get("line", {})
    [handle] = axes.plot(
        x,
        y,
        color=colour,
        linewidth=0.5 * line.get("width", 2),
        linestyle=LINE_STYLES.get(line.get("dash"), "-") if "lines" in mode else "",
        drawstyle="steps-post" if line.get("shape") == "hv" else "default",
        marker="o" if "markers" in mode else "",
        markersize=3,
    )
    if error := trace.get("error_x"):
        reach = np.maximum([error["arrayminus"], error["array"]], 0)
        axes.errorbar(x, y, xerr=reach, fmt="none", color=colour, linewidth=0.8, capsize=1.5)
    if "text" in mode:
        for text, *place in zip(trace["text"], x, y, strict=True):
            offset: Json = {"xytext": (0, 3), "textcoords": "offset points"}
            axes.annotate(plain(text), (place[0], place[1]), ha="center", size=5.5, **offset)
    return handle


def _draw_axis(axes: Axes, name: str, settings: Json, categories: list[str]) -> None:
    axis = axes.xaxis if name == "x" else axes.yaxis
    title = settings.get("title", {})
    axis.set_label_text(plain(title.get("text", "") if isinstance(title, dict) else title))
    if categories:
        axis.set_ticks(range(len(categories)), [plain(each) for each in categories])
        axes.set(**{f"{name}lim": (-0.5, len(categories) - 0.5)})
    else:
        axis.grid(True, color="#e2e8f0", linewidth=0.4)
    if settings.get("rangemode") == "tozero":
        (axes.axvline if name == "x" else axes.axhline)(0, color="#64748b", linewidth=0.5)
    # Once Plotly has drawn a reversed axis, only the range that it notes says so.
    start, end = settings.get("range") or (0, 0)
    if start != end and not categories:
        axes.set(**{f"{name}lim": (start, end)})
    axis.set_inverted(start > end or settings.get("autorange") == "reversed")


def _draw_legend(axes: Axes, entries: list[tuple[Any, str]]) -> None:
    labels = [textwrap.fill(label, 48) for _, label in entries]
    axes.legend(
        [handle for handle, _ in entries],
        labels,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=max(1, 64 // (max(map(len, labels)) + 5)),
        frameon=False,
        borderaxespad=0.2,
        columnspacing=1,
        handlelength=1.6,
    )

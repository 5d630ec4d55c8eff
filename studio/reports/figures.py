"""The look that all plots share, and the plots that are not about a study."""

import html
import json
from collections.abc import Sequence
from typing import Any

import plotly.graph_objects as go

from backends.card import Card
from studio.common.palette import CHART_COLOURS, SIDE_COLOURS

GRID = "rgba(148,163,184,0.25)"
NEUTRAL = "#64748b"


def text(users_text: str) -> str:
    """Plotly reads tags in any text, so a class or model name must be escaped."""
    return html.escape(users_text, quote=False)


def figure(traces: Sequence[Any], x: str = "", y: str = "", **layout: Any) -> go.Figure:
    """Clear and neutral, so that it suits a light page and a dark one."""
    axis = {"gridcolor": GRID, "zerolinecolor": GRID, "automargin": True}
    drawn = go.Figure(list(traces))
    drawn.update_layout(
        template="none",
        height=320,
        margin={"l": 10, "r": 10, "t": 10, "b": 10},
        paper_bgcolor="rgba(0,0,0,0)",
        plot_bgcolor="rgba(0,0,0,0)",
        dragmode=False,
        legend={"orientation": "h", "y": 1.02, "yanchor": "bottom"},
        xaxis=axis | {"title": {"text": x, "standoff": 8}},
        yaxis=axis | {"title": {"text": y, "standoff": 8}},
    )
    return drawn.update_layout(**layout)


def chart_json(section: str, title: str, drawn: go.Figure) -> dict[str, Any]:
    """As `assets/js/charts.js` takes it."""
    return {"section": section, "title": title, **json.loads(drawn.to_json())}


def curves(series: dict[str, list[list[float]]], x: str, y: str) -> go.Figure:
    colours = [*SIDE_COLOURS.values(), *CHART_COLOURS]
    lines = [
        go.Scatter(
            x=[point[0] for point in points],
            y=[point[1] for point in points],
            name=text(name),
            line_color=colours[i % len(colours)],
            mode="lines" if len(points) > 20 else "lines+markers",
        )
        for i, (name, points) in enumerate(series.items())
    ]
    return figure(lines, x, y, showlegend=True)


def accuracy_and_speed(points: list[tuple[Card, float]]) -> go.Figure:
    """Scores on different data do not compare, so each dataset and protocol has its own colour."""
    groups: dict[str, list[tuple[float, float, str]]] = {}
    for card, milliseconds in points:
        score = card.scores[0]
        point = (milliseconds, score["metrics"]["AP50"], text(card.name))
        groups.setdefault(f"{score['dataset']} ({score['protocol']} protocol)", []).append(point)
    traces = [
        go.Scatter(
            x=x,
            y=y,
            text=names,
            name=text(title),
            mode="markers+text",
            # Neighbours take opposite sides, so that their names do not collide.
            textposition=[("top center", "bottom center")[i % 2] for i in range(len(x))],
            marker_size=11,
            cliponaxis=False,
        )
        for title, (x, y, names) in (
            (title, zip(*sorted(own), strict=True)) for title, own in groups.items()
        )
    ]
    drawn = figure(traces, "milliseconds", "AP50", showlegend=True, colorway=CHART_COLOURS[::-1])
    return drawn.update_xaxes(rangemode="tozero")

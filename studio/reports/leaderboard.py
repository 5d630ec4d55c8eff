"""A leaderboard as people read it: its columns, its plots, a CSV file and an HTML report."""

from pathlib import Path
from typing import Any

import plotly.graph_objects as go

from studio.common.spreadsheet import writing_csv
from studio.common.words import counted
from studio.evaluation.gain import Interval
from studio.evaluation.leaderboard import BASELINE, COSTS, Leaderboard, Row, Spread, said_once
from studio.formats.destinations import check_file
from studio.reports.figures import NEUTRAL, chart_json, figure, text
from studio.reports.templates import TEMPLATES, Reword

SHOWN_METRICS = ("AP", "AP50", "AP75", "AP_small", "AP_medium", "AP_large")
COST_COLUMNS = {
    "parameters": ("Params (M)", 1e6, ".2f"),
    "GFLOPs": ("GFLOPs", 1, ".1f"),
    "latency_ms": ("ms", 1, ".0f"),
}
"""Each cost's title, unit and format."""
COST_METHOD = (
    "GFLOPs are for one input, and milliseconds for a whole 1360×765 image on this machine."
)
VERDICT_COLOURS = {"better": "#10b981", "worse": "#ef4444"}
MISSING = "–"


def shown_metrics(board: Leaderboard) -> list[str]:
    """List the metrics that the protocol has and the labels can measure."""
    metrics = board.rows[0].metrics
    shown = [name for name in SHOWN_METRICS if name in metrics and metrics[name].mean is not None]
    # With one IoU threshold, AP is AP50.
    return shown if "AP75" in shown else [name for name in shown if name != "AP50"]


def cost_cells(board: Leaderboard) -> dict[str, list[str]]:
    """Format, under its title, each cost that some row has."""
    cells = {}
    for name, (title, unit, style) in COST_COLUMNS.items():
        values = [row.costs.get(name) for row in board.rows]
        if any(values):
            cells[title] = [format(value / unit, style) if value else MISSING for value in values]
    return cells


def is_timed(board: Leaderboard) -> bool:
    return any(row.costs.get("latency_ms") for row in board.rows)


def spread_text(spread: Spread) -> str:
    if spread.mean is None:
        return MISSING
    return f"{spread.mean:.1f}" if spread.sd is None else f"{spread.mean:.1f} ± {spread.sd:.1f}"


def gain_text(gain: Interval) -> str:
    return f"{gain.value:+z.1f} [{gain.low:+z.1f}, {gain.high:+z.1f}]"


def score_rows(board: Leaderboard) -> list[dict[str, Any]]:
    metrics = shown_metrics(board)
    costs = cost_cells(board)
    return [
        {
            "name": row.name,
            "seeds": len(row.runs),
            **{name.replace("_", " "): spread_text(row.metrics[name]) for name in metrics},
            "AP gain [95%]": MISSING if row.verdict == BASELINE else gain_text(row.delta["AP"]),
            "verdict": row.verdict,
            **{title: cells[i] for title, cells in costs.items()},
            "settings": "; ".join(row.settings),
        }
        for i, row in enumerate(board.rows)
    ]


def class_rows(board: Leaderboard) -> list[dict[str, str]]:
    """Give AP with a line for each class. The column of classes has no title, as no row can."""
    return [
        {"": name, **{row.name: spread_text(row.per_class[name]["AP"]) for row in board.rows}}
        for name in board.rows[0].per_class
    ]


def attribute_rows(board: Leaderboard) -> list[dict[str, str]]:
    """Give AP with a line for each value of each attribute."""
    return [
        {
            "": f"{attribute} {value} ({counted(int(images.sum()), 'image')})",
            **{row.name: spread_text(row.ap_on(images)) for row in board.rows},
        }
        for attribute, groups in board.study.attribute_groups.items()
        for value, images in groups.items()
    ]


def write_csv(board: Leaderboard, path: str | Path) -> None:
    """Write a line for each row, with one unrounded number in each cell."""
    check_file(Path(path), "csv")
    lines = [_flat(board, row) for row in board.rows]
    with writing_csv(Path(path), lines[0]) as add:
        for line in lines:
            add(line.values())


def _flat(board: Leaderboard, row: Row) -> dict[str, Any]:
    line: dict[str, Any] = {"name": row.name, "seeds": len(row.runs)}
    for name, spread in row.metrics.items():
        line |= {name: spread.mean, f"{name} sd": spread.sd}
    for name, gain in row.delta.items():
        line |= {f"{name} gain": gain.value, f"{name} low": gain.low, f"{name} high": gain.high}
    line |= {"verdict": row.verdict, "verdict_about": row.verdict_about, "p_holm": row.p_holm}
    line |= {name: row.costs.get(name) for name in COSTS}
    for name, scores in row.per_class.items():
        for metric, spread in scores.items():
            line |= {f"{metric} of {name}": spread.mean, f"{metric} sd of {name}": spread.sd}
    study = board.study
    return line | {
        "settings": "; ".join(row.settings),
        "dataset": study.dataset.name,
        "protocol": study.protocol.title,
        "split": study.split,
        "geometry": study.geometry,
    }


def leaderboard_html(board: Leaderboard, reword: Reword = str) -> str:
    """Render the finding, its caveats and the table."""
    rows = score_rows(board)
    if all(row["settings"] == "imported" for row in rows):
        rows = [{title: row[title] for title in row if title != "settings"} for row in rows]
    return TEMPLATES.get_template("leaderboard.html").render(
        board=board,
        rows=rows,
        input_notes=said_once(board.study.input_notes, board.runs_by_row),
        cost_method=COST_METHOD if is_timed(board) else "",
        reword=reword,
    )


def leaderboard_tables(board: Leaderboard) -> dict[str, list[dict[str, Any]]]:
    """Give the tables that follow the plots, by title."""
    metrics = shown_metrics(board)
    runs = [
        {
            "row": row.name,
            "run": run.name,
            **{name.replace("_", " "): (run.metrics | run.ap_by_size)[name] for name in metrics},
            "count error (%)": run.count_error["bias"],
            "settings": run.settings_in_words,
        }
        for row in board.rows
        for run in row.runs
    ]
    return {
        "AP by class": class_rows(board),
        "AP by attribute": attribute_rows(board),
        "Every run": runs,
    }


def leaderboard_charts(board: Leaderboard) -> list[dict[str, Any]]:
    charts = {f"AP of each seed ({board.study.models[0].matches.title})": _seeds(board.rows)}
    if others := board.rows[1:]:
        charts[f"Gain over {board.rows[0].name}, with its 95% interval"] = _gains(others)
    return [chart_json("", title, drawn) for title, drawn in charts.items()]


def _seeds(rows: list[Row]) -> go.Figure:
    runs = [(row, run) for row in rows for run in row.runs]
    points = go.Scatter(
        x=[run.metrics["AP"] for _, run in runs],
        y=[text(row.name) for row, _ in runs],
        text=[text(run.name) for _, run in runs],
        mode="markers",
        marker={"color": NEUTRAL, "size": 9, "opacity": 0.7},
        hovertemplate="%{text}: %{x:.2f}<extra></extra>",
    )
    return _by_row([points], "AP", len(rows))


def _gains(rows: list[Row]) -> go.Figure:
    traces = []
    for row in rows:
        value, low, high = row.delta["AP"]
        colour = VERDICT_COLOURS.get(row.verdict, NEUTRAL)
        point = go.Scatter(
            x=[value],
            y=[text(row.name)],
            error_x={"array": [high - value], "arrayminus": [value - low], "color": colour},
            mode="markers",
            marker={"color": colour, "size": 9},
            hovertemplate=f"{gain_text(row.delta['AP'])}: {row.verdict}<extra></extra>",
        )
        traces.append(point)
    drawn = _by_row(traces, "points of AP", len(rows))
    return drawn.update_xaxes(rangemode="tozero", zerolinecolor=NEUTRAL)


def _by_row(traces: list[go.Scatter], title: str, rows: int) -> go.Figure:
    drawn = figure(traces, title, height=90 + 32 * rows, showlegend=False)
    return drawn.update_yaxes(type="category", autorange="reversed")

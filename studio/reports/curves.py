"""A study's curves, each with both runs in one panel."""

import numpy as np
import plotly.graph_objects as go

from studio.common.palette import CHART_COLOURS, SIDE_COLOURS
from studio.evaluation.calibration import calibration
from studio.evaluation.columns import Floats
from studio.evaluation.metrics import class_mean, envelope, weights_of
from studio.evaluation.result import EvalResult
from studio.evaluation.study import Study
from studio.reports.figures import NEUTRAL, figure, text

RECALLS = np.linspace(0, 1, 201)
HEIGHT = 380
DASHES = {"a": "dot", "b": "solid"}


def precision_recall(study: Study) -> go.Figure:
    """Draw each run's mean over the classes, weighted as the protocol's AP is."""
    lines = []
    for side, model in study.sides.items():
        present = model.sweep.classes
        by_class = np.array([_precisions(model, class_id) for class_id in present])
        mean = class_mean(by_class, weights_of(model.matches)[present])
        lines.append(_line(RECALLS, mean, text(model.name), color=SIDE_COLOURS[side]))
    return figure(lines, "recall", "precision", height=HEIGHT, showlegend=True)


def precision_recall_by_class(study: Study) -> go.Figure:
    """Draw the commonest classes, each in its colour. Of two runs, A is dotted."""
    first = study.models[0]
    commonest = sorted(first.sweep.classes, key=lambda i: -first.matches.positives[i])
    dashes = DASHES if len(study.sides) == 2 else {"a": "solid"}
    lines = []
    # With few classes, each has the colour that it has in the viewer.
    is_few = len(study.truth.classes) <= len(CHART_COLOURS)
    colours = [CHART_COLOURS[i] for i in commonest] if is_few else CHART_COLOURS
    for class_id, colour in zip(commonest, colours, strict=False):
        name = text(study.truth.classes[class_id])
        for side, model in study.sides.items():
            precisions = _precisions(model, class_id)
            line = _line(RECALLS, precisions, name, color=colour, width=1.5, dash=dashes[side])
            lines.append(line.update(legendgroup=name, showlegend=dashes[side] == "solid"))
    for side, model in study.sides.items():
        key = {"color": NEUTRAL, "width": 1.5, "dash": dashes[side]}
        lines.append(go.Scatter(x=[None], y=[None], name=text(model.name), mode="lines", line=key))
    legend = {"font": {"size": 10}, "tracegroupgap": 0}
    return figure(lines, "recall", "precision", height=HEIGHT, legend=legend, showlegend=True)


def f1_by_threshold(study: Study) -> go.Figure:
    traces = []
    for side, model in study.sides.items():
        sweep = model.sweep
        name = f"{text(model.name)}: best at {sweep.best_threshold:.2f}"
        traces.append(_line(sweep.thresholds[::4], sweep.f1[::4], name, color=SIDE_COLOURS[side]))
        peak = go.Scatter(
            x=[sweep.thresholds[sweep.f1.argmax()]],
            y=[sweep.f1.max()],
            name=name,
            mode="markers",
            marker={"color": SIDE_COLOURS[side], "size": 9},
            showlegend=False,
        )
        traces.append(peak)
    axes = ("confidence threshold", "F1, mean over classes")
    return figure(traces, *axes, height=HEIGHT, showlegend=True)


def reliability(study: Study) -> go.Figure:
    """Draw how often boxes of each confidence are right. On the diagonal, confidence is that."""
    diagonal = _line(np.array([0, 1]), np.array([0, 1]), "", color=NEUTRAL, width=1, dash="dash")
    traces = [diagonal.update(showlegend=False, hoverinfo="skip")]
    for side, model in study.sides.items():
        found = calibration(model)
        bins = found["bins"]
        error = "no box from 0.1 to 1" if found["ECE"] is None else f"ECE {found['ECE']:.1f}"
        curve = go.Scatter(
            x=[each["confidence"] for each in bins],
            y=[each["precision"] / 100 for each in bins],
            text=[f"{each['boxes']:,}" for each in bins],
            name=f"{text(model.name)}: {error}",
            mode="lines+markers",
            line_color=SIDE_COLOURS[side],
            hovertemplate="%{y:.0%} of %{text} boxes are right<extra></extra>",
        )
        traces.append(curve)
    axes = ("confidence", "share of boxes that are right")
    return figure(traces, *axes, height=HEIGHT, showlegend=True)


def _precisions(model: EvalResult, class_id: int) -> Floats:
    """Give a class's best precision at or beyond each of `RECALLS`."""
    matches = model.matches
    precision = envelope(matches.outcome[0, matches.by_class[class_id]])
    reached = np.arange(1, len(precision) + 1) / matches.positives[class_id]
    return np.append(precision, 0)[reached.searchsorted(RECALLS)]


def _line(x: Floats, y: Floats, name: str, **look: object) -> go.Scatter:
    points = {"x": x.round(4).tolist(), "y": y.round(4).tolist()}
    return go.Scatter(**points, name=name, mode="lines", line=look)

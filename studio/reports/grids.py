"""A study's grids of cells. A cell's `customdata` is the `Selection` that a click on it shows."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from studio.evaluation.slices import OCCLUSIONS, SCALES
from studio.evaluation.study import Selection, Study
from studio.evaluation.tables import NO_OBJECT
from studio.evaluation.views import NOT_FOUND
from studio.reports.figures import figure, text

BLUES = [[0, "rgba(59,130,246,0.06)"], [1, "rgba(59,130,246,0.8)"]]
GAINS = [[0, "rgba(234,88,12,0.8)"], [0.5, "rgba(148,163,184,0.1)"], [1, "rgba(37,99,235,0.75)"]]
"""Towards A's colour where A finds more, and B's where B does."""
FULL_GAIN = 15
"""The points of recall that get the strongest colour."""
PALING = 30
"""Objects that are added to a cell's own before it is coloured, so that a few cannot look sure."""
SCALE_TICKS = ["&lt;8", "8-16", "16-32", "32-96", "96+"]
MOST_CLASSES = 30


def recall_grid(study: Study, side: str) -> go.Figure:
    total = study.by_scale_and_occlusion()
    found = study.by_scale_and_occlusion(**{side: "found"})
    describe = np.vectorize(lambda f, n: f"<b>{100 * f / n:.0f}%</b><br>of {n:,}" if n else "")
    strength = 100 * found / (total + PALING)
    look = {"colorscale": BLUES, "zmin": 0, "zmax": 100}
    what = f"Not found by {side.upper()}"
    return _slice_grid(study, strength, describe(found, total), what, {side: NOT_FOUND}, look)


def change_grid(study: Study) -> go.Figure:
    total = study.by_scale_and_occlusion()
    fixed = study.by_scale_and_occlusion(change="fixed")
    broken = study.by_scale_and_occlusion(change="broken")
    words = np.vectorize(_change_in_words)(fixed, broken, total)
    strength = 100 * (fixed - broken) / (total + PALING)
    look = {"colorscale": GAINS, "zmin": -FULL_GAIN, "zmax": FULL_GAIN}
    where = {"change": ["fixed", "broken"]}
    return _slice_grid(study, strength, words, "Fixed or broken by B", where, look)


def _change_in_words(fixed: int, broken: int, total: int) -> str:
    if not total:
        return ""
    return f"<b>{100 * (fixed - broken) / total:+z.1f}</b><br>+{fixed} −{broken}<br>of {total:,}"


def confusion_grid(study: Study, side: str) -> go.Figure:
    """Count labels against detections, for the commonest classes."""
    found = study.tables[side]
    unseen = {side: ["missed", "mislocated"]}
    objects = study.select(Selection("", "objects", unseen))
    labels = pd.concat([study.tables["objects"]["label"], found["label"]])
    used = set(labels.value_counts().index[:MOST_CLASSES])
    names = [*(name for name in study.truth.classes if name in used), NO_OBJECT]
    truths = [*found["truth"], *objects["label"]]
    counts = pd.crosstab(np.array(truths), np.array([*found["label"], *[NO_OBJECT] * len(objects)]))
    counts = counts.reindex(index=names, columns=names, fill_value=0)

    def click(truth: str, label: str) -> Selection:
        title = f"{side.upper()}: {truth} taken for {label}"
        if label == NO_OBJECT:
            return Selection(title, "objects", {"label": [truth], **unseen})
        return Selection(title, side, {"truth": [truth], "label": [label]})

    strength = counts.div(counts.sum(axis=1) + PALING, axis=0)
    words = counts.map(lambda n: str(n or ""))
    axis = [text(name) for name in names]
    clicks = [[click(truth, label) for label in names] for truth in names]
    cells = _cells(strength, words, clicks, {"colorscale": BLUES, "zmin": 0, "zmax": 1})
    drawn = _grid(cells.update(x=axis, y=axis), "detected as", "labelled as", height=420)
    return drawn.update_yaxes(autorange="reversed")


def _slice_grid(
    study: Study,
    strength: pd.DataFrame,
    words: Any,
    what: str,
    where: dict[str, Any],
    look: dict[str, Any],
) -> go.Figure:
    def click(level: str, scale: str) -> Selection:
        title = f"{what}: {scale}, {study.occlusion_title} {level}"
        return Selection(title, "objects", {"scale": [scale], "occlusion": [level], **where})

    clicks = [[click(level, scale) for scale in SCALES] for level in OCCLUSIONS]
    cells = _cells(strength, words, clicks, look).update(x=SCALE_TICKS, y=OCCLUSIONS)
    return _grid(cells, "scale in pixels", study.occlusion_title, height=230)


def _cells(
    strength: Any, words: Any, clicks: list[list[Selection]], look: dict[str, Any]
) -> go.Heatmap:
    return go.Heatmap(
        z=np.asarray(strength).tolist(),
        text=np.asarray(words).tolist(),
        customdata=[[click._asdict() for click in row] for row in clicks],
        texttemplate="%{text}",
        hovertemplate="%{y}, %{x}<br>%{text}<extra></extra>",
        showscale=False,
        xgap=2,
        ygap=2,
        **look,
    )


def _grid(cells: go.Heatmap, x: str, y: str, height: int) -> go.Figure:
    axis = {"showgrid": False, "type": "category"}
    return figure([cells], x, y, height=height).update_xaxes(**axis).update_yaxes(**axis)

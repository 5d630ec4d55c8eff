"""A study's plots. A point's `customdata` is the `Selection` that a click on it shows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from studio.common.palette import CHART_COLOURS, SIDE_COLOURS
from studio.evaluation.error_types import FALSE_KINDS
from studio.evaluation.metrics import envelope
from studio.evaluation.result import EvalResult
from studio.evaluation.slices import OCCLUSIONS, SCALES
from studio.evaluation.study import Selection, Study
from studio.evaluation.tables import NO_OBJECT
from studio.evaluation.views import NOT_FOUND
from studio.reports.figures import figure, text

BLUES = [[0, "rgba(59,130,246,0.06)"], [1, "rgba(59,130,246,0.8)"]]
GAINS = [[0, "rgba(239,68,68,0.8)"], [0.5, "rgba(148,163,184,0.1)"], [1, "rgba(16,185,129,0.8)"]]


class Chart(NamedTuple):
    section: str
    title: str
    figure: go.Figure


def all_charts(study: Study) -> list[Chart]:
    protocol, slices = study.protocol.title, f"scale and {study.occlusion_title}"
    sides = [(side, model, f"{side.upper()}, {model.name}") for side, model in study.sides.items()]
    where = [(f"Recall by {slices}: {name}", _recall(study, side)) for side, _, name in sides]
    if len(sides) == 2:
        where.append(("Recall of B minus A, with objects fixed and broken", _changes(study)))
    why = [
        (f"AP50 that repairing each kind of error would gain ({protocol})", _costs(study)),
        (f"AP50 by class ({protocol})", _classes(study)),
        (f"AP50 by kind of scene ({protocol})", _scenes(study)),
    ]
    why += [(f"Confusion: {name}", _confusion(study, side)) for side, _, name in sides]
    curves = [(f"Precision and recall at IoU 0.5: {name}", _curves(m)) for _, m, name in sides]
    curves.append(("F1 against the confidence threshold", _f1(study)))
    sections = {"Where": where, "Why": why, "Curves": curves, "The dataset": _profile(study)}
    return [Chart(section, *chart) for section, charts in sections.items() for chart in charts]


def _cells(
    z: Any, words: Any, clicks: list[list[Selection]], x: list[str], y: list[str], **style: Any
) -> go.Heatmap:
    return go.Heatmap(
        z=np.asarray(z).tolist(), x=x, y=y, text=np.asarray(words).tolist(),
        customdata=[[click._asdict() for click in row] for row in clicks],
        texttemplate="%{text}", hovertemplate="%{y}, %{x}<br>%{text}<extra></extra>",
        showscale=False, xgap=2, ygap=2, **style,
    )  # fmt: skip


def _slice_grid(
    study: Study, z: pd.DataFrame, words: Any, what: str, where: dict[str, Any], **style: Any
) -> go.Figure:
    clicks = [
        [
            Selection(
                f"{what}: {scale}, {study.occlusion_title} {level}",
                "objects",
                {"scale": [scale], "occlusion": [level], **where},
            )
            for scale in SCALES
        ]
        for level in OCCLUSIONS
    ]
    cells = _cells(z, words, clicks, ["<8", "8-16", "16-32", "32-96", "96+"], OCCLUSIONS, **style)
    drawn = figure([cells], "scale in pixels", study.occlusion_title, height=250)
    return drawn.update_xaxes(showgrid=False, type="category").update_yaxes(showgrid=False)


def _recall(study: Study, side: str) -> go.Figure:
    total = study.by_scale_and_occlusion()
    recall = 100 * study.by_scale_and_occlusion(**{side: "found"}) / total
    words = np.vectorize(lambda r, n: f"<b>{r:.0f}%</b><br>of {n:,}" if n else "")(recall, total)
    what, style = f"Not found by {side.upper()}", {"colorscale": BLUES, "zmin": 0, "zmax": 100}
    return _slice_grid(study, recall.fillna(0), words, what, {side: NOT_FOUND}, **style)


def _changes(study: Study) -> go.Figure:
    total = study.by_scale_and_occlusion()
    fixed, broken = (study.by_scale_and_occlusion(change=name) for name in ("fixed", "broken"))
    gain = (100 * (fixed - broken) / total).fillna(0)
    describe = np.vectorize(lambda g, f, b, n: f"<b>{g:+z.1f}</b><br>+{f} −{b}" if n else "")
    words, where = describe(gain, fixed, broken, total), {"change": ["fixed", "broken"]}
    style = {"colorscale": GAINS, "zmin": -15, "zmax": 15}
    return _slice_grid(study, gain, words, "Fixed or broken by B", where, **style)


def _bars(
    x: Sequence[str], y: Any, clicks: Sequence[Selection], name: str = "", side: str = ""
) -> go.Bar:
    return go.Bar(
        x=[text(each) for each in x], y=list(y), name=text(name),
        customdata=[click._asdict() for click in clicks],
        marker_color=SIDE_COLOURS.get(side, "#64748b"),
        hovertemplate="%{x}: %{y:,.4~r}<extra></extra>",
    )  # fmt: skip


def _bar_figure(bars: Sequence[go.Bar], y: str) -> go.Figure:
    return figure(bars, y=y).update_xaxes(type="category", showgrid=False)


def _costs(study: Study) -> go.Figure:
    bars = []
    for side, model in study.sides.items():
        clicks = [
            Selection(f"{side.upper()}: {k} errors", side, {"kind": [k]}) for k in FALSE_KINDS
        ]
        clicks.append(Selection(f"{side.upper()}: missed", "objects", {side: ["missed"]}))
        bars.append(_bars(list(model.costs), model.costs.values(), clicks, model.name, side))
    return _bar_figure(bars, "points of AP50")


def _classes(study: Study) -> go.Figure:
    bars = []
    for side, model in study.sides.items():
        present = model.sweep.classes
        names = [study.truth.classes[i] for i in present]
        clicks = [
            Selection(
                f"Not found by {side.upper()}: {n}", "objects", {"label": [n], side: NOT_FOUND}
            )
            for n in names
        ]
        bars.append(
            _bars(names, 100 * model.ap_per_class_iou[present, 0], clicks, model.name, side)
        )
    return _bar_figure(bars, "AP50")


def _images_where(study: Study, chosen: Any) -> list[str]:
    return [sample.name for sample, keep in zip(study.truth.samples, chosen, strict=True) if keep]


def _scenes(study: Study) -> go.Figure:
    scenes = {name: images for name, images in study.scenes.items() if images.any()}
    titles, bars = [f"{name} ({images.sum()})" for name, images in scenes.items()], []
    for side, model in study.sides.items():
        clicks = [
            Selection(
                f"Not found by {side.upper()} in {name} scenes",
                "objects",
                {"image": _images_where(study, images), side: NOT_FOUND},
            )
            for name, images in scenes.items()
        ]
        values = [model.scene_precision(images)["AP50"] for images in scenes.values()]
        bars.append(_bars(titles, values, clicks, model.name, side))
    return _bar_figure(bars, "AP50").update_xaxes(title_text="scene (images)")


def _confusion(study: Study, side: str) -> go.Figure:
    found, unseen = study.tables[side], {side: ["missed", "mislocated"]}
    objects = study.select(Selection("", "objects", unseen))
    used = {*study.tables["objects"]["label"], *found["label"]}
    names = [*(name for name in study.truth.classes if name in used), NO_OBJECT]
    truths = [*found["truth"], *objects["label"]]
    counts = pd.crosstab(np.array(truths), np.array([*found["label"], *[NO_OBJECT] * len(objects)]))
    counts = counts.reindex(index=names, columns=names, fill_value=0)

    def click(truth: str, label: str) -> Selection:
        title = f"{side.upper()}: {truth} taken for {label}"
        if label == NO_OBJECT:
            return Selection(title, "objects", {"label": [truth], **unseen})
        return Selection(title, side, {"truth": [truth], "label": [label]})

    share = counts.div(counts.sum(axis=1).clip(1), axis=0)
    words, axis = counts.map(lambda n: str(n or "")), [text(name) for name in names]
    clicks = [[click(truth, label) for label in names] for truth in names]
    cells = _cells(share, words, clicks, axis, axis, colorscale=BLUES, zmin=0, zmax=1)
    drawn = figure([cells], "detected as", "labelled as", height=420)
    style = {"showgrid": False, "type": "category"}
    return drawn.update_xaxes(**style).update_yaxes(autorange="reversed", **style)


def _curves(model: EvalResult) -> go.Figure:
    matches, lines = model.matches, []
    recall = np.linspace(0, 1, 201)
    for i in model.sweep.classes:
        precision = envelope(matches.outcome[0, matches.by_class[i]])
        reached = np.arange(1, len(precision) + 1) / matches.gt_counts[:, i].sum()
        y = np.append(precision, 0)[reached.searchsorted(recall)].round(4).tolist()
        style = {"color": CHART_COLOURS[i % len(CHART_COLOURS)], "width": 1.5}
        name = text(matches.truth.classes[i])
        lines.append(go.Scatter(x=recall.round(3).tolist(), y=y, name=name, line=style))
    return figure(lines, "recall", "precision", height=380, legend_font_size=10)


def _f1(study: Study) -> go.Figure:
    traces = []
    for side, model in study.sides.items():
        x, y, colour = model.sweep.thresholds, model.sweep.f1, SIDE_COLOURS[side]
        name = f"{text(model.name)}: best at {model.sweep.best_threshold:.2f}"
        shown = {"x": x[::4].round(4).tolist(), "y": y[::4].round(4).tolist()}
        traces.append(go.Scatter(**shown, name=name, mode="lines", line_color=colour))
        peak = {"x": [x[y.argmax()]], "y": [y.max()], "marker": {"color": colour, "size": 9}}
        traces.append(go.Scatter(**peak, name=name, mode="markers", showlegend=False))
    return figure(traces, "confidence threshold", "F1, mean over classes", height=380)


def _profile(study: Study) -> list[tuple[str, go.Figure]]:
    objects, charts = study.tables["objects"], []
    for column, title, order in (
        ("scale", "scale", SCALES),
        ("label", "class", study.truth.classes),
        ("occlusion", study.occlusion_title, OCCLUSIONS),
    ):
        counts = objects[column].value_counts().reindex(order, fill_value=0)
        clicks = [Selection(f"{title.capitalize()}: {v}", "objects", {column: [v]}) for v in order]
        charts.append(
            (f"Objects by {title}", _bar_figure([_bars(order, counts, clicks)], "objects"))
        )
    names = ["0-9", "10-24", "25-49", "50-99", "100-199", "200+"]
    group = np.digitize(study.models[0].matches.gt_counts.sum(1), [10, 25, 50, 100, 200])
    clicks = [
        Selection(
            f"In images of {name} objects", "objects", {"image": _images_where(study, group == i)}
        )
        for i, name in enumerate(names)
    ]
    bars = _bars(names, np.bincount(group, minlength=len(names)).tolist(), clicks)
    return [*charts, ("Images by their number of objects", _bar_figure([bars], "images"))]

"""A study's plots. A bar's `customdata` is the `Selection` that a click on it shows."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go

from studio.common.palette import CHART_COLOURS, SIDE_COLOURS
from studio.evaluation.columns import Flags
from studio.evaluation.slices import OCCLUSIONS, SCALES
from studio.evaluation.study import Selection, Study
from studio.evaluation.views import NOT_FOUND
from studio.reports import curves
from studio.reports.figures import NEUTRAL, figure, text
from studio.reports.grids import change_grid, confusion_grid, recall_grid

Charts = dict[str, go.Figure]
"""By title."""
KIND_TITLES = {"both": "class and place"}


class Chart(NamedTuple):
    section: str
    """The part of Evaluate that shows it. The map that leads has none."""
    title: str
    figure: go.Figure


def all_charts(study: Study) -> list[Chart]:
    protocol = study.models[0].matches.title
    slices = f"scale and {study.occlusion_title}"
    names = {side: f"{side.upper()}, {model.name}" for side, model in study.sides.items()}
    recalls = {f"Recall by {slices}: {n}": recall_grid(study, side) for side, n in names.items()}
    classes = {f"AP50 by class ({protocol})": _classes(study)}
    is_pair = len(names) == 2
    gain = f"B's gain in recall by {slices}, with objects fixed (+) and broken (−)"
    sections = {
        "": {gain: change_grid(study)} if is_pair else recalls,
        "Sizes and classes": recalls | classes if is_pair else classes,
        "Kinds of error": {
            f"AP50 that repairing each kind of error would gain ({protocol})": _costs(study),
            **{f"Confusion: {name}": confusion_grid(study, side) for side, name in names.items()},
        },
        "Attributes": {
            f"AP50 by {name} ({protocol})": _groups(study, name, groups)
            for name, groups in (study.attribute_groups | {"kind of scene": study.scenes}).items()
        },
        "Curves": _curves(study),
        "The dataset": _profile(study),
    }
    return [Chart(name, *chart) for name, charts in sections.items() for chart in charts.items()]


def _curves(study: Study) -> Charts:
    many = len(study.models[0].sweep.classes) > len(CHART_COLOURS)
    by_class = f"for the {len(CHART_COLOURS)} commonest classes" if many else "by class"
    return {
        "Precision and recall at IoU 0.5, mean over classes": curves.precision_recall(study),
        f"Precision and recall {by_class}": curves.precision_recall_by_class(study),
        "F1 against the confidence threshold": curves.f1_by_threshold(study),
        "Calibration at IoU 0.5: under the diagonal is too confident": curves.reliability(study),
    }


def _bars(
    x: Sequence[str], y: Any, clicks: Sequence[Selection], name: str = "", side: str = ""
) -> go.Bar:
    return go.Bar(
        x=[text(each) for each in x],
        y=list(y),
        name=text(name),
        customdata=[click._asdict() for click in clicks],
        marker_color=SIDE_COLOURS.get(side, NEUTRAL),
        hovertemplate="%{x}: %{y:,.4~r}<extra></extra>",
    )


def _bar_figure(bars: Sequence[go.Bar], y: str) -> go.Figure:
    return figure(bars, y=y).update_xaxes(type="category", showgrid=False)


def _costs(study: Study) -> go.Figure:
    bars = []
    for side, model in study.sides.items():
        clicks = [
            Selection(f"{side.upper()}: {kind} errors", side, {"kind": [kind]})
            for kind in model.false_kinds
        ]
        clicks.append(Selection(f"{side.upper()}: missed", "objects", {side: ["missed"]}))
        kinds = [KIND_TITLES.get(kind, kind) for kind in model.costs]
        bars.append(_bars(kinds, model.costs.values(), clicks, model.name, side))
    return _bar_figure(bars, "points of AP50")


def _not_found(side: str, what: str, **where: list[str]) -> Selection:
    return Selection(f"Not found by {side.upper()}: {what}", "objects", where | {side: NOT_FOUND})


def _classes(study: Study) -> go.Figure:
    bars = []
    for side, model in study.sides.items():
        present = model.sweep.classes
        names = [study.truth.classes[i] for i in present]
        clicks = [_not_found(side, name, label=[name]) for name in names]
        scores = 100 * model.ap_per_class_iou[present, 0]
        bars.append(_bars(names, scores, clicks, model.name, side))
    return _bar_figure(bars, "AP50")


def _images_where(study: Study, chosen: Flags) -> list[str]:
    return [sample.name for sample, keep in zip(study.truth.samples, chosen, strict=True) if keep]


def _groups(study: Study, attribute: str, every: Mapping[str, Flags]) -> go.Figure:
    groups = {name: images for name, images in every.items() if images.any()}
    titles = [f"{name} ({images.sum():,})" for name, images in groups.items()]
    bars = []
    for side, model in study.sides.items():
        clicks = [
            _not_found(side, f"{attribute} {name}", image=_images_where(study, images))
            for name, images in groups.items()
        ]
        scores = [model.scene_precision(images)["AP50"] for images in groups.values()]
        bars.append(_bars(titles, scores, clicks, model.name, side))
    return _bar_figure(bars, "AP50").update_xaxes(title_text=f"{text(attribute)} (images)")


def _profile(study: Study) -> Charts:
    objects = study.tables["objects"]
    charts = {}
    for column, title, order in (
        ("scale", "scale", SCALES),
        ("label", "class", study.truth.classes),
        ("occlusion", study.occlusion_title, OCCLUSIONS),
    ):
        counts = objects[column].value_counts().reindex(order, fill_value=0)
        clicks = [Selection(f"{title.capitalize()}: {v}", "objects", {column: [v]}) for v in order]
        charts[f"Objects by {title}"] = _bar_figure([_bars(order, counts, clicks)], "objects")
    return charts | {"Images by their number of objects": _densities(study)}


def _densities(study: Study) -> go.Figure:
    names = ["0-9", "10-24", "25-49", "50-99", "100-199", "200+"]
    group = np.digitize(study.images["density"], [10, 25, 50, 100, 200])
    clicks = [
        Selection(
            f"In images of {name} objects", "objects", {"image": _images_where(study, group == i)}
        )
        for i, name in enumerate(names)
    ]
    bars = _bars(names, np.bincount(group, minlength=len(names)).tolist(), clicks)
    return _bar_figure([bars], "images")

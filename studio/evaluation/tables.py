"""The row for each object and for each detection that plots, crops and FiftyOne all read."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from studio.datasets.labels import UNKNOWN
from studio.evaluation.columns import Flags
from studio.evaluation.error_types import FOREGROUND_IOU, KINDS
from studio.evaluation.matching import Matches
from studio.evaluation.result import EvalResult
from studio.evaluation.shapes import Shapes, nearest
from studio.evaluation.slices import OCCLUSIONS, SCALES, occlusion_levels, scale_levels, wanted_of
from studio.evaluation.slices import SIDES as SIDES

BOX = ["left", "top", "right", "bottom"]
CORNERS = [f"{axis}{i}" for i in range(1, 5) for axis in "xy"]
"""The further columns of boxes that were scored as oriented."""
NO_OBJECT = "(background)"


def objects_by_run(models: Sequence[EvalResult]) -> pd.DataFrame:
    """Make a row for each run and object, with what became of the object."""
    labels = _labels(models[0].matches)
    wanted = wanted_of(models[0])
    return by_run(models, [labels.assign(outcome=m.gt_outcomes[0])[wanted] for m in models])


def detections_by_run(models: Sequence[EvalResult]) -> pd.DataFrame:
    """Make a row for each detection that a run shows at its threshold."""
    labels = _labels(models[0].matches)
    return by_run(models, [_detections(model, labels) for model in models])


def side_by_side(models: Sequence[EvalResult]) -> dict[str, pd.DataFrame]:
    """Show one or two runs as `objects`, with a column for each side, and as `a` and `b`."""
    sides = dict(zip(SIDES, models, strict=False))
    objects = _labels(models[0].matches)
    objects = objects.assign(**{side: model.gt_outcomes[0] for side, model in sides.items()})
    tables = {side: _detections(model, objects) for side, model in sides.items()}
    if len(models) == 2:
        in_a = objects["a"] == "found"
        in_b = objects["b"] == "found"
        changes = [in_b & ~in_a, in_a & ~in_b, in_a]
        objects["change"] = np.select(changes, ["fixed", "broken", "both"], default="neither")
        for side, (model, other) in zip(SIDES, (models, models[::-1]), strict=True):
            shared = _repeated(model, other, other.false)
            suspect = _suspect(model) & _repeated(model, other, _suspect(other))
            tables[side]["alone"] = (model.false & ~shared)[model.shown]
            tables[side]["suspect"] = suspect[model.shown]
    wanted = wanted_of(models[0])
    return {"objects": objects[wanted].reset_index(drop=True), **tables}


def by_run(models: Sequence[EvalResult], tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Join a table for each run into one, with a `run` column."""
    joined = pd.concat(tables, keys=[model.name for model in models], names=["run", None])
    return joined.reset_index("run").reset_index(drop=True)


def _labels(matches: Matches) -> pd.DataFrame:
    truth = matches.truth
    return _boxes(matches.label_shapes).assign(
        image=np.array([sample.name for sample in truth.samples])[truth.image],
        row=np.arange(len(truth.image)) - truth.starts[truth.image],
        label=np.array([*truth.classes, ""])[truth.labels.class_id],
        occlusion=np.array(OCCLUSIONS)[occlusion_levels(matches)],
        estimated=truth.labels.occlusion == UNKNOWN,
        truncated=truth.labels.truncation > 0,
    )


def _boxes(shapes: Shapes) -> pd.DataFrame:
    table = pd.DataFrame(shapes.xyxy, columns=BOX)
    if shapes.oriented:
        table[CORNERS] = shapes.corners.reshape(-1, len(CORNERS))
    return table.assign(scale=np.array(SCALES)[scale_levels(shapes)])


def _detections(model: EvalResult, objects: pd.DataFrame) -> pd.DataFrame:
    rows = np.flatnonzero(model.shown)
    boxes = model.matches.boxes[rows]
    truth = model.matches.truth
    label = model.diagnosis.label[rows]
    fate, matched_detection = model.gt_outcomes
    # In the confusion matrix an object belongs to one detection; any other there is a false alarm.
    stands_for_object = np.isin(rows, matched_detection[np.isin(fate, ("found", "confused"))])
    return _boxes(model.matches.box_shapes.take(rows)).assign(
        image=np.array([sample.name for sample in truth.samples])[boxes.image],
        label=np.array(truth.classes)[boxes.class_id],
        confidence=boxes.score,
        kind=np.array(KINDS)[model.diagnosis.kind[rows]],
        row=np.append(objects["row"], -1)[label],
        occlusion=np.append(objects["occlusion"], NO_OBJECT)[label],
        truth=np.where(stands_for_object, objects["label"].to_numpy()[label], NO_OBJECT),
    )


def _repeated(model: EvalResult, other: EvalResult, among: Flags) -> Flags:
    """Which of a model's false positives the other model has too, among some of its own."""
    mine = model.matches.box_shapes.take(model.false)
    overlap, _ = nearest(mine, other.matches.box_shapes.take(among))
    repeated = np.zeros(len(model.false), dtype=bool)
    repeated[model.false] = overlap[0] >= FOREGROUND_IOU
    return repeated


def _suspect(model: EvalResult) -> Flags:
    """False positives that are as confident as the model's typical hit, and not mere repeats."""
    score = model.matches.boxes.score
    diagnosis = model.diagnosis
    hits = score[model.shown & diagnosis.is_kind("hit")]
    confident = score >= (np.median(hits) if len(hits) else model.threshold)
    return model.false & confident & ~diagnosis.is_kind("duplicate")

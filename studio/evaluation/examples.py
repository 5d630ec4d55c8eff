"""Which scenes a figure shows, and which part of each it enlarges."""

import numpy as np
import pandas as pd

from backends.common.box_ops import xyxy_centres, xyxy_sides, xyxy_to_corners
from studio.common.words import counted
from studio.evaluation.clips import clip_of
from studio.evaluation.columns import Floats
from studio.evaluation.result import EvalResult
from studio.evaluation.slices import wanted_of
from studio.evaluation.study import Study
from studio.evaluation.tables import BOX, CORNERS

FOUND = "found"
MISSED = "missed"
FALSE = "false"
INSET_ASPECT = 1.25
INSET_OBJECTS = 7
"""An inset's height, in sides of the scene's median box."""
INSET_SHARE = 0.2
"""The most that an inset's height may be of the image's shorter side."""
MAX_PLACES = 500


def marks_of(study: Study) -> pd.DataFrame:
    """Make a row for each `run` and box that it draws, with the `mark`: found, missed or false."""
    outlines = pd.concat(map(detection_outlines, study.models), ignore_index=True)
    detections = study.detections.assign(**outlines)
    detections = detections.assign(mark=np.where(detections["kind"] == "hit", FOUND, FALSE))
    outlines = pd.concat(map(object_outlines, study.models), ignore_index=True)
    objects = study.objects.assign(**outlines)
    missed = objects[objects["outcome"] != "found"].assign(mark=MISSED)
    columns = ["run", "image", "mark", *BOX, *CORNERS]
    return pd.concat([detections[columns], missed[columns]], ignore_index=True)


def object_outlines(model: EvalResult) -> pd.DataFrame:
    """Give each object's corners, its own if it has any, row for row with a table of objects."""
    labels = model.matches.truth.labels[wanted_of(model)]
    return _outlines(labels.xyxy, labels.corners)


def detection_outlines(model: EvalResult) -> pd.DataFrame:
    """Give the corners of each box that a run shows, row for row with its table of them."""
    boxes = model.matches.boxes[model.shown]
    return _outlines(boxes.xyxy, boxes.corners)


def _outlines(xyxy: Floats, corners: Floats | None) -> pd.DataFrame:
    upright = xyxy_to_corners(xyxy).reshape(-1, len(CORNERS))
    own = upright if corners is None else corners.reshape(upright.shape)
    return pd.DataFrame(np.where(np.isnan(own), upright, own), columns=CORNERS)


def pick_scenes(study: Study, marks: pd.DataFrame, count: int) -> tuple[list[str], str]:
    """Pick wins and losses in turn, each from another clip, and say how in a sentence."""
    names = [sample.name for sample in study.truth.samples]
    if len(study.models) == 1:
        right = (marks["mark"] == FOUND).groupby(marks["image"]).mean()
        ranked = list(right.sort_values(ascending=False, kind="stable").index)
        half = (len(ranked) + 1) // 2
        picked = _in_turn(study, ranked[:half], ranked[half:][::-1], [], count)
        return picked, (
            "Scenes were picked by rule, at most one from a clip: those with the smallest and the "
            "largest share of errors, in turn. They are extremes, not typical."
        )
    gains = _weights(study, marks).groupby(marks["image"]).sum().reindex(names, fill_value=0)
    wins = list(gains[gains > 0].sort_values(ascending=False, kind="stable").index)
    losses = list(gains[gains < 0].sort_values(kind="stable").index)
    ties = list(gains[gains == 0].index)
    picked = _in_turn(study, wins, losses, ties, count)
    picked.sort(key=lambda name: -gains[name])
    return picked, (
        f"It wins {len(wins):,} of {counted(len(names), 'image')} and loses {len(losses):,}. "
        "Scenes were picked by rule, at most one from a clip: the largest wins and losses in turn, "
        "then ties. They are extremes, not typical."
    )


def _in_turn(
    study: Study, first: list[str], second: list[str], rest: list[str], count: int
) -> list[str]:
    """Take the next of each list in turn, and then the rest, but only one image of a clip."""
    clips = {sample.name: clip_of(sample) for sample in study.truth.samples}
    by_clip: dict[str, str] = {}
    # These are lazy, so a list whose next image is of a used clip goes on and keeps its turn.
    unused = [(n for n in names if clips[n] not in by_clip) for names in (first, second, rest)]
    for _ in range(count):
        for name in (next(names, None) for names in unused[:2]):
            if name is not None:
                by_clip[clips[name]] = name
    for name in unused[2]:
        by_clip[clips[name]] = name
    return list(by_clip.values())[:count]


def _weights(study: Study, marks: pd.DataFrame) -> "pd.Series[int]":
    """Give 1 to each error of the first run and -1 to each of the last, so shared ones cancel."""
    signs = {study.models[-1].name: -1, study.models[0].name: 1}
    return marks["run"].map(signs).where(marks["mark"] != FOUND).fillna(0).astype(int)


def outcome_of(study: Study, marks: pd.DataFrame) -> str:
    """Say how the last run fares against the first in one image. A single run has no outcome."""
    if len(study.models) == 1:
        return ""
    return {1: "Win", 0: "Tie", -1: "Loss"}[int(np.sign(_weights(study, marks).sum()))]


def inset_of(study: Study, marks: pd.DataFrame, size: tuple[int, int]) -> list[int] | None:
    """Find, as xyxy, the part of one image that adds most to the difference between the runs."""
    if marks.empty:
        return None
    boxes = marks[BOX].to_numpy()
    wanted = INSET_OBJECTS * np.median(xyxy_sides(boxes).mean(1))
    height = max(1, min(wanted, INSET_SHARE * min(size)))
    sides = np.ceil([height * INSET_ASPECT, height]).clip(1, size)
    weights = _weights(study, marks).to_numpy()
    centres = xyxy_centres(boxes)
    places = centres[:: -(-len(centres) // MAX_PLACES)]
    corners = (places - sides / 2).clip(0, size - sides).round()
    # A box on the very edge would be cut, so it does not count.
    within = (np.abs(centres - (corners + sides / 2)[:, None]) <= 0.4 * sides).all(-1)
    difference = within @ weights * (np.sign(weights.sum()) or 1)
    corner = corners[np.lexsort((within.sum(1), difference))[-1]]
    return [int(value) for value in (*corner, *(corner + sides))]

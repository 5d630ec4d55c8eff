"""A row for each image: its errors, how dark and crowded it is, and its attributes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from studio.evaluation.attributes import Attribute
from studio.evaluation.clips import clip_of
from studio.evaluation.columns import Flags, Floats, Ints
from studio.evaluation.result import EvalResult
from studio.evaluation.slices import SIDES, found_by, wanted_of
from studio.evaluation.tables import by_run

ERRORS = ("missed", "false", "errors")
FIGURES = (
    "density",
    "darkness",
    *(f"{side}_{name}" for side in SIDES for name in ERRORS),
    "fixed",
    "broken",
    "gain",
)
"""The columns that Nadir works out. Those of B are there only for two runs."""
RESERVED = {"run", "image", "clip", "protocol", "settings", "split", "geometry", *ERRORS, *FIGURES}


def column_of(attribute: Attribute) -> str:
    """Give an attribute's column, which is its name unless Nadir uses that."""
    return f"{attribute.name} (attribute)" if attribute.name in RESERVED else attribute.name


def images_side_by_side(
    models: Sequence[EvalResult], grey: Floats, attributes: Sequence[Attribute]
) -> pd.DataFrame:
    """Show one or two runs with columns for each side. `gain` is A's errors minus B's."""
    table = _images(models[0], grey)
    for side, model in zip(SIDES, models, strict=False):
        for name, counts in _errors(model).items():
            table[f"{side}_{name}"] = counts
    if len(models) == 2:
        missed_a = missed_by(models[0])
        missed_b = missed_by(models[1])
        table["fixed"] = _labels_by_image(models[0], missed_a & ~missed_b)
        table["broken"] = _labels_by_image(models[0], missed_b & ~missed_a)
        table["gain"] = table["a_errors"] - table["b_errors"]
    return _with_attributes(table, attributes)


def images_by_run(
    models: Sequence[EvalResult], grey: Floats, attributes: Sequence[Attribute]
) -> pd.DataFrame:
    """Make a row for each run and image."""
    images = _images(models[0], grey)
    table = by_run(models, [images.assign(**_errors(model)) for model in models])
    return _with_attributes(table, attributes)


def missed_by(model: EvalResult) -> Flags:
    """Mark the labelled objects that a run does not find at its threshold."""
    return np.asarray(wanted_of(model) & ~found_by(model))


def _images(model: EvalResult, grey: Floats) -> pd.DataFrame:
    samples = model.matches.truth.samples
    return pd.DataFrame(
        {
            "image": [sample.name for sample in samples],
            "clip": list(map(clip_of, samples)),
            "density": _labels_by_image(model, wanted_of(model)),
            "darkness": (1 - grey / 255).round(3),
        }
    )


def _errors(model: EvalResult) -> dict[str, Ints]:
    images = len(model.matches.truth.samples)
    missed = _labels_by_image(model, missed_by(model))
    false = np.bincount(model.matches.boxes.image[model.false], minlength=images)
    return {"missed": missed, "false": false, "errors": missed + false}


def _labels_by_image(model: EvalResult, chosen: Flags) -> Ints:
    truth = model.matches.truth
    return np.bincount(truth.image[chosen], minlength=len(truth.samples))


def _with_attributes(table: pd.DataFrame, attributes: Sequence[Attribute]) -> pd.DataFrame:
    columns = {column_of(each): table["image"].map(each.by_image) for each in attributes}
    return pd.concat([table, pd.DataFrame(columns, index=table.index)], axis=1)

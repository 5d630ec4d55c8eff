"""How far the counts that a run would report are from the number of labelled objects."""

from dataclasses import replace
from typing import Any

import numpy as np

from studio.common.words import counted
from studio.datasets.predictions import Predictions
from studio.evaluation.columns import Boxes, GroundTruth, Ints
from studio.evaluation.kernels import IGNORED, WANTED
from studio.evaluation.matching import Matches, match
from studio.inference.counts import objects_in


def count_error(
    predictions: Predictions, class_ids: list[int], scored: Matches, threshold: float
) -> dict[str, Any]:
    """Compare counts with the labels, for all classes together and for each.

    A run counts one box for each object, as `detect` does. Boxes that the protocol would not
    judge, such as those in ignored regions, are left out like the labels there.
    """
    truth = scored.truth
    objects = objects_in(predictions, threshold).by_image
    boxes = Boxes.of([objects.get(sample.name) for sample in truth.samples], class_ids)
    protocol = replace(scored.protocol, cap=None, thresholds=scored.protocol.thresholds[:1])
    boxes = boxes[match(truth, boxes, protocol).outcome[0] != IGNORED]
    wanted = scored.gt_status == WANTED
    found = _tally(truth, boxes.image, boxes.class_id)
    labelled = _tally(truth, truth.image[wanted], truth.labels.class_id[wanted])
    per_class = {
        truth.classes[i]: _errors(found[:, i], labelled[:, i])
        for i in np.flatnonzero((found + labelled).any(0))
    }
    return _errors(found.sum(1), labelled.sum(1)) | {"per_class": per_class}


def in_words(name: str, error: dict[str, Any], threshold: float) -> str:
    bias = "" if error["bias"] is None else f" ({error['bias']:+z.1f}%)"
    return (
        f"At confidence {threshold:.3g}, {name} counts {counted(error['counted'], 'object')} where "
        f"the labels have {error['labelled']:,}{bias}, and is off by {error['MAE']:.1f} in an "
        "average image."
    )


def _tally(truth: GroundTruth, image: Ints, class_id: Ints) -> Ints:
    """Count boxes, as (images, classes)."""
    counts = np.zeros((len(truth.samples), len(truth.classes)), np.int64)
    np.add.at(counts, (image, class_id), 1)
    return counts


def _errors(found: Ints, labelled: Ints) -> dict[str, Any]:
    """Give the error of the total, in which images can cancel out, and that of a single image."""
    total = int(labelled.sum())
    excess = found - labelled
    return {
        "counted": int(found.sum()),
        "labelled": total,
        "bias": round(100 * int(excess.sum()) / total, 4) if total else None,
        "MAE": round(float(np.abs(excess).mean()), 4),
    }

"""How far the counts that a run would report are from the number of labelled objects."""

from dataclasses import replace
from typing import Any

import numpy as np

from studio.common.words import counted
from studio.datasets.predictions import Predictions
from studio.evaluation.columns import Boxes, Ints
from studio.evaluation.kernels import IGNORED, WANTED, split_by_class
from studio.evaluation.matching import Matches, match
from studio.evaluation.suppression import survivors
from studio.inference.objects import SAME_OBJECT_IOU, person_flags


def count_error(
    predictions: Predictions, class_ids: list[int], scored: Matches, threshold: float
) -> dict[str, Any]:
    """Compare counts with the labels, for all classes together and for each.

    A run counts one box for each object, as `detect` does. Boxes that the protocol would not
    judge, such as those in ignored regions, are left out like the labels there.
    """
    truth = scored.truth
    boxes = Boxes.of_run(predictions, truth.samples, threshold)
    is_person = person_flags(predictions.classes)[boxes.class_id].astype(np.int64)
    boxes = boxes[survivors(boxes, is_person, SAME_OBJECT_IOU)].renumbered(class_ids)
    wanted = scored.gt_status == WANTED
    if truth.partly_labelled or not wanted.all():
        protocol = replace(scored.protocol, cap=None, thresholds=scored.protocol.thresholds[:1])
        boxes = boxes[match(truth, boxes, protocol, scored.geometry).outcome[0] != IGNORED]
    found = split_by_class(np.arange(len(boxes)), boxes.class_id, len(truth.classes))
    labelled = split_by_class(np.flatnonzero(wanted), truth.labels.class_id, len(truth.classes))
    images = len(truth.samples)
    per_class = {
        name: _errors(boxes.image[mine], truth.image[theirs], images)
        for name, mine, theirs in zip(truth.classes, found, labelled, strict=True)
        if len(mine) or len(theirs)
    }
    return _errors(boxes.image, truth.image[wanted], images) | {"per_class": per_class}


def in_words(name: str, error: dict[str, Any], threshold: float) -> str:
    bias = "" if error["bias"] is None else f" ({error['bias']:+z.1f}%)"
    return (
        f"At confidence {threshold:.3g}, {name} counts {counted(error['counted'], 'object')} where "
        f"the labels have {error['labelled']:,}{bias}, and is off by {error['MAE']:.1f} in an "
        "average image."
    )


def _errors(found: Ints, labelled: Ints, images: int) -> dict[str, Any]:
    """Give the error of the total, in which images can cancel out, and that of a single image.

    `found` and `labelled` hold the image of each box.
    """
    total = len(labelled)
    excess = np.bincount(found, minlength=images) - np.bincount(labelled, minlength=images)
    return {
        "counted": len(found),
        "labelled": total,
        "bias": round(100 * (len(found) - total) / total, 4) if total else None,
        "MAE": round(float(np.abs(excess).mean()), 4),
    }

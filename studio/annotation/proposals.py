"""A model's boxes, offered as labels. None is a label until the user accepts it."""

from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from backends.common.detections import above, corners_of, rows_of
from studio.datasets.class_list import present_name
from studio.datasets.dataset import Dataset
from studio.datasets.revisions import Json
from studio.inference.objects import one_per_object, without_classes
from studio.inference.predict import predict_file
from studio.workspace.models import Model

LEAST_CONFIDENCE = 0.05
MOST = 5000


def proposals(model: Model, dataset: Dataset, image: str) -> list[Json]:
    """List one box for each object, best first, without second guesses at its class.

    Classes go by their present names, and those that were removed are not proposed.
    """
    classes = model.card.classes
    names = [present_name(dataset, name) for name in classes]
    removed = [own for own, name in zip(classes, names, strict=True) if name is None]
    found = above(predict_file(model, dataset.sample(image).path), LEAST_CONFIDENCE)
    found = without_classes(one_per_object(found, classes), classes, removed)
    corners = corners_of(found)
    return [
        shape_of(box, None if corners is None else corners[i])
        | {"confidence": round(score, 3), "name": names[class_id]}
        for i, (box, score, class_id) in enumerate(islice(rows_of(found), MOST))
    ]


def shape_of(xyxy: ArrayLike, corners: ArrayLike | None) -> Json:
    """Give a model's box as the editor takes it, to a tenth of a pixel."""
    parts = {"box": xyxy} if corners is None else {"box": xyxy, "corners": corners}
    return {name: np.asarray(part, float).round(1).ravel().tolist() for name, part in parts.items()}

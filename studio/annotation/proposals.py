"""A model's boxes, offered as labels. None is a label until the user accepts it."""

from itertools import islice
from pathlib import Path

from backends.common.detections import above, rows_of
from studio.datasets.revisions import Json
from studio.inference.objects import one_per_object
from studio.inference.predict import predict_file
from studio.workspace.models import Model

LEAST_CONFIDENCE = 0.05
MOST = 5000


def proposals(model: Model, path: Path) -> list[Json]:
    """List one box for each object, best first, without second guesses at its class."""
    found = above(predict_file(model, path), LEAST_CONFIDENCE)
    classes = model.card.classes
    return [
        {
            "box": [round(v, 1) for v in box],
            "confidence": round(score, 3),
            "name": classes[class_id],
        }
        for box, score, class_id in islice(rows_of(one_per_object(found, classes)), MOST)
    ]

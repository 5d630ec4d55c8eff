"""A model's boxes, offered as labels. None is a label until the user accepts it."""

from pathlib import Path

import numpy as np

from backends.common.detections import above, rows_of
from backends.common.nms import nms
from studio.datasets.revisions import Json
from studio.inference.predict import predict_file
from studio.workspace.models import Model

LEAST_CONFIDENCE, MOST = 0.05, 5000


def proposals(model: Model, path: Path) -> list[Json]:
    """Best first, and one for each object, without the model's second guesses at its class."""
    found = above(predict_file(model, path), LEAST_CONFIDENCE)
    assert found.confidence is not None
    best = nms(found.xyxy, found.confidence, np.zeros(len(found), dtype=int), 0.45)[:MOST]
    rows, classes = list(rows_of(found)), model.card.classes
    return [
        {
            "box": [round(v, 1) for v in box],
            "confidence": round(score, 3),
            "name": classes[class_id],
        }
        for box, score, class_id in (rows[i] for i in best)
    ]

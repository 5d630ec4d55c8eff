"""The objects that a run's predictions show, and how many there are."""

from collections import Counter
from dataclasses import replace

from backends.common.detections import above, rows_of
from studio.datasets.predictions import Predictions
from studio.inference.objects import one_per_object


def objects_in(predictions: Predictions, threshold: float) -> Predictions:
    """Keep what people see and count: one box for each object that reaches the threshold."""
    by_image = {
        name: one_per_object(above(found, threshold), predictions.classes)
        for name, found in predictions.by_image.items()
    }
    return replace(predictions, by_image=by_image)


def totals(objects: Predictions) -> dict[str, int]:
    """Count each class that was found, the commonest first."""
    counts: Counter[str] = Counter()
    for found in objects.by_image.values():
        counts.update(objects.classes[class_id] for _, _, class_id in rows_of(found))
    return dict(counts.most_common())

"""A model's boxes on image files, computed once and then taken from the workspace."""

import math
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from threading import Lock

import supervision as sv
from cachetools import LRUCache

from backends.common.errors import NadirError
from backends.detector import Detector
from backends.runtimes.loading import choose_runtime, load_detector
from studio.common.progress import Progress, quietly
from studio.datasets.dataset import Sample
from studio.datasets.predictions import Predictions
from studio.inference.grid import check_scale, check_tile_count
from studio.inference.prefetch import prefetch_map
from studio.inference.tiling import SCORING_THRESHOLD, detect_picture
from studio.inference.whole_image import detect_whole_image
from studio.media.images import LARGE_PIXELS, image_size
from studio.media.picture import Picture, open_picture
from studio.workspace import cache
from studio.workspace.home import home
from studio.workspace.models import Model

KEPT_LOADED = 8
_loaded: LRUCache[tuple[str, str], Detector] = LRUCache(KEPT_LOADED)
_loading = Lock()
_one_large_image = Lock()


def detector_of(model: Model, runtime: str = "auto") -> Detector:
    """Load a model's detector, once for every caller."""
    key = (model.scaled(1).key, runtime)
    with _loading:
        detector = _loaded.pop(key, None)
        if detector is None:
            compiled = home() / "cache" / "compiled"
            candidates = model.card.candidates
            detector = load_detector(model.kind, model.source, runtime, compiled, candidates)
        _loaded[key] = detector
    return detector


def detect_with(
    model: Model, detector: Detector, picture: Picture, confidence: float = SCORING_THRESHOLD
) -> sv.Detections:
    """Run a model's detector on a picture, in tiles or whole as the model's settings say."""
    detect = detect_whole_image if model.whole_image else detect_picture
    return detect(detector, picture, model.card, confidence)


def predict_file(model: Model, path: Path, runtime: str = "auto") -> sv.Detections:
    """Return an image's boxes, down to the scoring threshold."""
    [(_, found)] = predict_each(model, [Sample(path.name, path)], runtime)
    if isinstance(found, NadirError):
        raise found
    return found


def predict(
    model: Model, samples: list[Sample], runtime: str = "auto", progress: Progress = quietly
) -> Predictions:
    return gathered(model, predict_each(model, samples, runtime), len(samples), progress)


Outcome = tuple[Sample, sv.Detections | NadirError]


def gathered(
    model: Model, outcomes: Iterator[Outcome], total: int, progress: Progress
) -> Predictions:
    predictions = Predictions(model.name, model.card.classes, {}, model.card)
    progress(f"Detecting with {model.name}", 0, total)
    for done, (sample, found) in enumerate(outcomes, start=1):
        if isinstance(found, NadirError):
            predictions.failed[sample.name] = str(found)
        else:
            predictions.by_image[sample.name] = found
        progress(f"Detecting with {model.name}", done, total)
    return predictions


def predict_each(model: Model, samples: list[Sample], runtime: str = "auto") -> Iterator[Outcome]:
    """Yield each image's boxes, or its error. One is decoded while another is detected."""
    check_scale(model.card.scale)
    choose_runtime(runtime, has_network=False)
    return prefetch_map(lambda sample: (sample, _predict(model, sample, runtime)), samples)


def _predict(model: Model, sample: Sample, runtime: str) -> sv.Detections | NadirError:
    try:
        image_hash = sample.content_hash
    except OSError as error:
        return NadirError(f"{sample.path} cannot be read: {error.strerror}.")
    if (saved := cache.get(cache_key(model, runtime), image_hash)) is not None:
        return saved
    # Outside the `try`, since a model that does not load would fail on every image.
    detector = detector_of(model, runtime)
    try:
        size = image_size(sample.path)
        check_tile_count(size, model.card, sample.path.name)
        with _one_large_image if math.prod(size) > LARGE_PIXELS else nullcontext():
            found = detect_with(model, detector, open_picture(sample.path))
    except NadirError as error:
        return error
    cache.put(cache_key(model, runtime), image_hash, found)
    return found


def cache_key(model: Model, runtime: str) -> str:
    return f"{model.key}-{runtime}"


def is_saved(model: Model, sample: Sample) -> bool:
    return sample.path.is_file() and cache.holds(cache_key(model, "auto"), sample.content_hash)

"""A model's boxes on image files, computed once and then taken from the workspace."""

import math
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import supervision as sv
from cachetools import LRUCache

from backends.common.detections import above
from backends.common.errors import NadirError
from backends.detector import Detector
from backends.runtimes.loading import choose_runtime, load_detector
from studio.common.progress import Progress, quietly
from studio.common.scales import ChosenScale
from studio.datasets.dataset import Sample
from studio.datasets.predictions import Predictions
from studio.inference.grid import MAX_SCALE, check_scale, check_tile_count
from studio.inference.prefetch import prefetch_map
from studio.inference.probe import probe
from studio.inference.scale import scale_for_resolution, settled_scale
from studio.inference.thorough import ENLARGEMENT, Mirrored, fuse_views, unmirrored
from studio.inference.tiling import SCORING_THRESHOLD, Passes, detect_picture
from studio.inference.whole_image import detect_whole_image
from studio.media.images import LARGE_PIXELS, image_size
from studio.media.picture import Picture, open_picture
from studio.media.resolution import resolution_of
from studio.workspace import cache
from studio.workspace.home import home
from studio.workspace.models import Model

KEPT_LOADED = 8
_loaded: LRUCache[tuple[str, str], Detector] = LRUCache(KEPT_LOADED)
_loading = Lock()
_one_large_image = Lock()


def detector_of(model: Model, runtime: str = "auto") -> Detector:
    """Load a model's detector, once for every caller."""
    key = (model.made_thorough(False).scaled(1).key, runtime)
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
    """Run a model's detector on a picture, as its settings say, but at the card's scale.

    Fix the chosen scale first, with `at_chosen_scale` or `Model.scaled`.
    """
    detect = detect_whole_image if model.whole_image else detect_picture
    if not model.thorough:
        return detect(detector, picture, model.card, confidence)
    # A box that is too faint in one view still adds to its partner's confidence.
    plain = detect(detector, picture, model.card, min(confidence, SCORING_THRESHOLD))
    return _with_second_view(model, detector, picture, plain, confidence)


def _with_second_view(
    model: Model, detector: Detector, picture: Picture, plain: sv.Detections, confidence: float
) -> sv.Detections:
    """Fuse the mirrored view's boxes in. An image that fills one input cannot also be enlarged."""
    detect = detect_whole_image if model.whole_image else detect_picture
    scale = model.card.scale
    card = replace(model.card, scale=scale and min(scale * ENLARGEMENT, MAX_SCALE))
    second = detect(detector, Mirrored(picture), card, min(confidence, SCORING_THRESHOLD))
    return above(fuse_views(plain, unmirrored(second, picture.size[0])), confidence)


def scale_of(model: Model, path: Path, runtime: str = "auto") -> ChosenScale:
    """Return an image's scale and its reason. Probing for it also saves the image's boxes."""
    sample = Sample(path.name, path)
    return known_scale(model, sample) or _detect(model, sample, runtime, None)[0]


def at_chosen_scale(model: Model, path: Path, runtime: str = "auto") -> Model:
    """Fix a model at an image's scale. It gives the same boxes there, from the same cache."""
    return model.scaled(scale_of(model, path, runtime).value) if model.chooses_scale else model


def known_scale(model: Model, sample: Sample) -> ChosenScale | None:
    """Return an image's scale, unless it still has to be probed."""
    if settled := settled_scale(model):
        return settled
    # This is read anew each time, since it may come from a file beside the image.
    if model.card.metres_per_pixel and (resolution := resolution_of(sample.path)):
        return scale_for_resolution(model.card, resolution)
    return cache.get_scale(scale_key(model), _hash_of(sample))


def predict_file(model: Model, path: Path, runtime: str = "auto") -> sv.Detections:
    """Return an image's boxes, down to the scoring threshold."""
    [(_, found, _)] = predict_each(model, [Sample(path.name, path)], runtime)
    if isinstance(found, NadirError):
        raise found
    return found


def predict(
    model: Model, samples: list[Sample], runtime: str = "auto", progress: Progress = quietly
) -> Predictions:
    return gathered(model, predict_each(model, samples, runtime), len(samples), progress)


class Outcome(NamedTuple):
    sample: Sample
    found: sv.Detections | NadirError
    scale: ChosenScale | None = None


def gathered(
    model: Model, outcomes: Iterator[Outcome], total: int, progress: Progress
) -> Predictions:
    by_image: dict[str, sv.Detections] = {}
    predictions = Predictions(
        model.name, model.card.classes, by_image, model.card, thorough=model.thorough
    )
    progress(f"Detecting with {model.name}", 0, total)
    for done, (sample, found, chosen) in enumerate(outcomes, start=1):
        if isinstance(found, NadirError):
            predictions.failed[sample.name] = str(found)
        else:
            by_image[sample.name] = found
            if chosen:
                predictions.scales[sample.name] = chosen
        progress(f"Detecting with {model.name}", done, total)
    return predictions


def predict_each(model: Model, samples: list[Sample], runtime: str = "auto") -> Iterator[Outcome]:
    """Yield each image's boxes, or its error. One is decoded while another is detected."""
    check_scale(model.card.scale)
    choose_runtime(runtime, has_network=False)
    return prefetch_map(lambda sample: predict_sample(model, sample, runtime), samples)


def predict_sample(model: Model, sample: Sample, runtime: str = "auto") -> Outcome:
    """Take one image's boxes from the workspace, or else detect them in the caller's thread."""
    try:
        known = known_scale(model, sample)
        if (found := saved_boxes(model, sample, runtime, known)) is not None:
            return Outcome(sample, found, known)
    except NadirError as error:
        return Outcome(sample, error)
    # Outside the `try`, since a model that does not load would fail on every image.
    detector_of(model, runtime)
    try:
        chosen, found = _detect(model, sample, runtime, known)
    except NadirError as error:
        return Outcome(sample, error)
    return Outcome(sample, found, chosen)


def detect_sample(
    model: Model, sample: Sample, runtime: str = "auto"
) -> tuple[ChosenScale, sv.Detections]:
    """Choose an image's scale and detect at it in the caller's thread, and save both."""
    return _detect(model, sample, runtime, known_scale(model, sample))


def _detect(
    model: Model, sample: Sample, runtime: str, chosen: ChosenScale | None
) -> tuple[ChosenScale, sv.Detections]:
    """Detect at the chosen scale, or else probe for one, and save both."""
    detector = detector_of(model, runtime)
    size = image_size(sample.path)
    if chosen:
        check_tile_count(size, model.scaled(chosen.value).card, sample.path.name)
    with _one_large_image if math.prod(size) > LARGE_PIXELS else nullcontext():
        picture = open_picture(sample.path)
        if chosen:
            found = detect_with(model.scaled(chosen.value), detector, picture)
        else:
            chosen, found = _probe_and_detect(model, detector, picture)
    save(model, sample, runtime, chosen, found)
    return chosen, found


def _probe_and_detect(
    model: Model, detector: Detector, picture: Picture
) -> tuple[ChosenScale, sv.Detections]:
    passes = Passes(detector, picture, model.card)
    chosen = probe(passes)
    found = passes.at(chosen.value)
    if model.thorough:
        fixed = model.scaled(chosen.value)
        found = _with_second_view(fixed, detector, picture, found, SCORING_THRESHOLD)
    return chosen, found


def save(
    model: Model, sample: Sample, runtime: str, chosen: ChosenScale, found: sv.Detections
) -> None:
    """Save boxes under their fixed scale, where a run at that scale finds them too."""
    cache.put(cache_key(model.scaled(chosen.value), runtime), _hash_of(sample), found)
    if model.chooses_scale and chosen.source != "resolution":
        cache.put_scale(scale_key(model), _hash_of(sample), chosen)


def saved_boxes(
    model: Model, sample: Sample, runtime: str, chosen: ChosenScale | None
) -> sv.Detections | None:
    if not chosen:
        return None
    return cache.get(cache_key(model.scaled(chosen.value), runtime), _hash_of(sample))


def is_saved(model: Model, sample: Sample) -> bool:
    if not (sample.path.is_file() and (chosen := known_scale(model, sample))):
        return False
    return cache.holds(cache_key(model.scaled(chosen.value), "auto"), sample.content_hash)


def cache_key(model: Model, runtime: str) -> str:
    return f"{model.key}-{runtime}"


def scale_key(model: Model) -> str:
    """Key a probed scale without the runtime or the second view, so that all agree on it."""
    return f"{model.made_thorough(False).key}-scales"


def _hash_of(sample: Sample) -> str:
    try:
        return sample.content_hash
    except OSError as error:
        raise NadirError(f"{sample.path} cannot be read: {error.strerror}.") from error

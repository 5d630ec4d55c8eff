"""Scoring a model on the images that its run set aside."""

import math
from dataclasses import replace
from pathlib import Path

from backends.card import Card, write_card
from backends.common.network import Network
from backends.runtimes.eager import EagerDetector
from studio.common.progress import Progress
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.predictions import Predictions
from studio.evaluation.assess import assess
from studio.evaluation.protocols import choose_protocol
from studio.evaluation.study import Study
from studio.inference.tiling import detect_picture
from studio.media.picture import open_picture
from studio.workflows.leaks import find_leaks
from studio.workflows.scoring import Options, card_score, score
from studio.workspace.models import find_model

QUICK_IMAGES = 6
NO_UNSEEN_IMAGE = (
    "{} has no score, since it, its parent or its teacher trained on every image with objects that "
    "was set aside, or on a copy of it; score it on other images."
)


def quick_score(validation: Dataset, card: Card, network: Network) -> float:
    """Return AP50 on a few images, for the live curve."""
    labelled = [sample for sample in validation.samples if len(sample.labels.objects)]
    samples = labelled[:: math.ceil(len(labelled) / QUICK_IMAGES)]
    detector = EagerDetector(network, card)
    found = {s.name: detect_picture(detector, open_picture(s.path)) for s in samples}
    predictions = Predictions(card.name, card.classes, found)
    [model] = assess(validation, samples, [predictions], choose_protocol("coco", ""), [])
    return model.metrics["AP50"] or 0.0


def score_card(weights: Path, validation: Dataset, progress: Progress) -> str | None:
    """Put the score and the best-F1 threshold on the card, if any unseen object was set aside.

    A model that scores worse with a scale for each image keeps its card's scale from then on.
    Returns a note for the user if objects were set aside, but only in images that it has seen.
    """
    card = find_model(str(weights)).card
    unseen = find_leaks(validation.samples, [card], progress).unseen
    if not _has_objects(unseen):
        return NO_UNSEEN_IMAGE.format(card.name) if _has_objects(validation.samples) else None
    named = replace(validation, name=f"{validation.name}, the clips set aside")
    study = score(named, [str(weights)], Options(scale=card.scale), progress)
    threshold = round(study.models[0].threshold, 3)
    card = replace(card, threshold=threshold, scores=[card_score(study)])
    # Probing goes by the threshold, so the card must have it first.
    write_card(card, weights.with_suffix(".json"))
    if find_model(str(weights)).chooses_scale:
        chosen = score(named, [str(weights)], Options(), progress)
        if _ap50(chosen) >= _ap50(study):
            card = replace(card, scores=[card_score(chosen)])
        else:
            card = replace(card, auto_scale=False)
        write_card(card, weights.with_suffix(".json"))
    return None


def _has_objects(samples: list[Sample]) -> bool:
    return any(len(sample.labels.objects) for sample in samples)


def _ap50(study: Study) -> float:
    return study.models[0].metrics["AP50"] or 0.0

"""What, apart from the models themselves, differs between the two sides of a comparison."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from backends.card import Card
from studio.common.words import counted
from studio.evaluation.result import EvalResult

USUAL_CAPS = (100, 200, 300)
HIGH_FLOOR = 0.02


def differences(a: EvalResult, b: EvalResult) -> list[str]:
    """List what is known to differ."""
    found = list(_from_boxes(a, b))
    card_a = a.predictions.card
    card_b = b.predictions.card
    if card_a and card_b:
        found += _from_views(a, b)
        found += _from_cards(a.name, card_a, b.name, card_b)
    return found


def unknowns(a: EvalResult, b: EvalResult) -> list[str]:
    """List what might differ unseen."""
    names = defaultdict(list)
    for model in (a, b):
        if not model.predictions.card:
            names["input size, tiling and training data"].append(model.name)
        elif not model.predictions.card.stages:
            names["training data and steps"].append(model.name)
    return [f"The {facts} of {' and '.join(own)} are unknown." for facts, own in names.items()]


def _from_views(a: EvalResult, b: EvalResult) -> Iterator[str]:
    shared = a.scales.keys() & b.scales.keys()
    unlike = sum(a.scales[name].value != b.scales[name].value for name in shared)
    if unlike and any(len(each.settings["scales"]) > 1 for each in (a, b)):
        yield (
            f"{a.name} and {b.name} saw {unlike:,} of {counted(len(shared), 'image')} at different "
            "scales; set one scale to make them equal."
        )
    elif unlike:
        yield f"{a.name} saw the images {_at_scale(a)}, and {b.name} {_at_scale(b)}."
    if a.predictions.thorough != b.predictions.thorough:
        yield f"Only {a.name if a.predictions.thorough else b.name} is thorough."


def _at_scale(model: EvalResult) -> str:
    scale = model.settings["scale"]
    return f"at scale {scale:g}" if scale else "untiled"


def _from_cards(a: str, card_a: Card, b: str, card_b: Card) -> Iterator[str]:
    if card_a.tile != card_b.tile:
        yield f"{a} saw tiles of {card_a.tile} pixels, and {b} of {card_b.tile}."
    if not (card_a.stages and card_b.stages):
        return
    if card_a.steps != card_b.steps:
        yield f"{a} trained for {card_a.steps:,} steps, and {b} for {card_b.steps:,}."
    if set(card_a.trained_on) != set(card_b.trained_on):
        counts = f"{len(card_a.trained_on):,} and {len(card_b.trained_on):,}"
        yield f"{a} and {b} trained on different images ({counts})."
    if card_a.teachers != card_b.teachers:
        yield f"{a} learned from {_teachers(card_a)}, and {b} from {_teachers(card_b)}."


def _teachers(card: Card) -> str:
    named = (f"the teacher {each.name} of {each.steps:,} steps" for each in card.teachers)
    return " and ".join(named) or "no teacher"


def _from_boxes(a: EvalResult, b: EvalResult) -> Iterator[str]:
    for one, other in ((a, b), (b, a)):
        mine = one.matches.boxes
        theirs = other.matches.boxes
        if not (len(mine) and len(theirs)):
            continue
        if (floor := mine.score.min()) > max(HIGH_FLOOR, 2 * theirs.score.min()):
            yield f"{one.name} has no box under confidence {floor:.2f}, which lowers its AP."
        counts = [len(found) for found in one.predictions.by_image.values()]
        most = max(counts)
        if most in USUAL_CAPS and counts.count(most) > 1 and np.bincount(theirs.image).max() > most:
            yield f"{one.name} stops at {most} boxes in an image, and {other.name} does not."
        classes = one.matches.truth.classes
        present = np.flatnonzero(one.matches.positives)
        only_theirs = other.knows - one.knows
        if lacking := [classes[i] for i in present if i in only_theirs]:
            yield f"Only {other.name} has a class for {', '.join(lacking)}."

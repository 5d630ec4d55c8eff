"""Detectors that other packages offer through an entry point."""

from dataclasses import replace
from functools import cache
from importlib.metadata import EntryPoint
from inspect import getsourcefile
from pathlib import Path

from backends.card import Card
from backends.common.errors import NadirError
from backends.common.files import content_hash
from backends.detector import Detector


@cache
def plugin_detector(target: str) -> Detector:
    """`target` is `module:name`, of a class or function that takes no arguments."""
    try:
        detector = EntryPoint("", target, "").load()()
    except Exception as error:
        raise NadirError(f"The detector {target} could not be made: {error}.") from error
    if not isinstance(detector, Detector):
        raise NadirError(f"{target} is no detector: it needs a `card` and a `detect` method.")
    return detector


def plugin_card(point: EntryPoint) -> tuple[Card, str]:
    """The card, and a version that changes with the package, its source file or the card."""
    detector = plugin_detector(point.value)
    file = getsourcefile(type(detector))
    code = content_hash(Path(file)) if file else ""
    version = f"{point.value} {point.dist and point.dist.version} {code} {detector.card}"
    return replace(detector.card, name=point.name), version

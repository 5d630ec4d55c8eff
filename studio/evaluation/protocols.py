"""The three scoring protocols, as values that say how to filter, match, integrate and average."""

from dataclasses import dataclass

import numpy as np

from backends.common.errors import NadirError

TEN_THRESHOLDS = tuple(np.linspace(0.5, 0.95, 10))


@dataclass(frozen=True)
class Protocol:
    name: str
    title: str
    thresholds: tuple[float, ...] = TEN_THRESHOLDS
    cap: int | None = 500
    cap_per_class: bool = False
    masks_regions: bool = False
    """Boxes mostly inside ignored regions are dropped. Otherwise a region acts as a crowd."""
    counts_crowds: bool = False
    """A crowd box can never be found, yet counts among the objects to find."""
    voc_matching: bool = False
    """Whole-pixel labels, sides one longer, IoU strictly above, and only the nearest label."""
    recall_levels: tuple[float, ...] | None = None
    """Where precision is sampled. None takes the whole area under its envelope."""
    weights_classes: bool = False
    """The class mean is weighted by the number of images that hold each class."""
    size_ranges: bool = False


VISDRONE = Protocol(
    "visdrone", "VisDrone", masks_regions=True, counts_crowds=True, weights_classes=True
)
DOTA = Protocol(
    "dota", "DOTA", (0.5,), None, voc_matching=True, recall_levels=tuple(np.arange(0, 1.1, 0.1))
)
COCO = Protocol(
    "coco",
    "COCO",
    cap_per_class=True,
    recall_levels=tuple(np.linspace(0, 1, 101)),
    size_ranges=True,
)
PROTOCOLS = {protocol.name: protocol for protocol in (VISDRONE, DOTA, COCO)}


def choose_protocol(name: str | None, dataset_format: str) -> Protocol:
    if name and name not in PROTOCOLS:
        raise NadirError(f"No protocol is called {name}; choose {', '.join(PROTOCOLS)}.")
    return PROTOCOLS.get(name or dataset_format, COCO)

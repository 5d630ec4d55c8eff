"""The model families and architectures that Nadir can train, by name."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from pydantic.dataclasses import dataclass

from backends.card import Card
from backends.common.errors import NadirError
from backends.common.family import Family
from backends.common.validation import parse
from backends.detr import family as detr
from backends.detr.config import DetrConfig, DetrTraining
from backends.losses.config import BoxLossConfig
from backends.yolo import family as yolo
from backends.yolo.config import YoloConfig, YoloTraining

if TYPE_CHECKING:
    from backends.common.network import Network

FAMILIES = {"yolo": yolo.FAMILY, "detr": detr.FAMILY}


@dataclass(frozen=True, kw_only=True)
class FamilyTraining(DetrTraining, YoloTraining):
    """The values that the families add to a recipe. The trainer only hands them on."""


_BPIM = YoloConfig(big=True, awf=True, pig=True, csf=True)
# The gain is on the baseline too, for an ablation that switches SAFPN on.
_RTDETR = DetrConfig(offset_gain=0.1)
_CBW = replace(_RTDETR, context_gfe=True, safpn=True, box_loss=BoxLossConfig("asiou"))
_RESNET = "resnet18.a1_in1k"

ARCHITECTURES: dict[str, YoloConfig | DetrConfig] = {
    "yolov5n-p2": YoloConfig(),
    "bpim-n": _BPIM,
    "yolov5l-p2": YoloConfig(size="l"),
    "bpim-l": replace(_BPIM, size="l"),
    "rtdetr-r18": _RTDETR,
    "cbw-detr-r18": _CBW,
    "rtdetr-n": replace(_RTDETR, size="n"),
    "cbw-detr-n": replace(_CBW, size="n"),
    "yolo-resnet18": YoloConfig(backbone=_RESNET),
    "bpim-resnet18": replace(_BPIM, backbone=_RESNET),
    "yolo-thermal": YoloConfig(oriented=True),
    "bpim-thermal": replace(_BPIM, oriented=True),
}
"""Each baseline is followed by its improved model."""
PAIRS = list(zip(list(ARCHITECTURES)[::2], list(ARCHITECTURES)[1::2], strict=True))
DEFAULT_PAIR = ("yolo-resnet18", "bpim-resnet18")
"""The most accurate of those that come with weights."""

Architecture = dict[str, Any]
"""A configuration as a card stores it."""
LATER_SETTINGS = {"oriented": False, "offset_gain": 1.0}
"""Those that version 1 of cards and plans lacks, with the values that it stands for."""


def family_of(architecture: Architecture) -> Family:
    if (name := architecture.get("family")) not in FAMILIES:
        raise NadirError(f"No model family is called {name}; choose {', '.join(FAMILIES)}.")
    return FAMILIES[name]


def architecture_of(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise NadirError(f"No architecture is called {name}; choose {', '.join(ARCHITECTURES)}.")
    return _stored(ARCHITECTURES[name])


def changed(architecture: Architecture, changes: dict[str, Any]) -> Architecture:
    """Replace some settings. Those of the box loss are given under `box_loss`."""
    loss = changes.get("box_loss", {})
    loss = loss if isinstance(loss, dict) else {"name": loss}
    current = asdict(config_of(architecture))
    return _stored(config_of(current | changes | {"box_loss": current["box_loss"] | loss}))


def pair_of(architecture: Architecture) -> tuple[str, str] | None:
    """Find the pair that an architecture is one of. The offsets' gain changes no layer."""
    any_gain = {"offset_gain": None}
    for pair in PAIRS:
        if architecture | any_gain in (architecture_of(name) | any_gain for name in pair):
            return pair
    return None


def is_oriented(architecture: Architecture) -> bool:
    return bool(architecture.get("oriented"))


def can_orient(architecture: Architecture) -> bool:
    """Tell whether an architecture's family and box loss allow an oriented head."""
    try:
        return is_oriented(changed(architecture, {"oriented": True}))
    except NadirError:
        return False


def _stored(config: Any) -> Architecture:
    """Describe a config. Later settings are left out where unused, as stored plans have them."""
    settings = asdict(config).items()
    return {key: value for key, value in settings if (key, value) not in LATER_SETTINGS.items()}


def config_of(architecture: Architecture) -> Any:
    """Validate an architecture, and return it as its family's config."""
    return parse(family_of(architecture).config, architecture)


def build_network(architecture: Architecture, classes: int) -> "Network":
    """Build a network with random weights."""
    return family_of(architecture).build(config_of(architecture), classes)


def blank_card(name: str, architecture: Architecture, classes: list[str], size: int) -> Card:
    """Make the card of a model that trains on inputs of one size."""
    settings = family_of(architecture).card_settings(size)
    if is_oriented(architecture):
        # A box that straddles two neighbours has an IoU of a third with each.
        settings["nms_iou"] = 0.3
    return Card(name, classes, architecture, **settings)

"""The model families and architectures that Nadir can train, by name."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin, get_type_hints

from backends.card import Card
from backends.common.errors import NadirError
from backends.common.family import Family
from backends.detr import family as detr
from backends.detr.config import DetrConfig
from backends.losses.config import BoxLossConfig
from backends.yolo import family as yolo
from backends.yolo.config import YoloConfig

if TYPE_CHECKING:
    from backends.common.network import Network

FAMILIES = {"yolo": yolo.FAMILY, "detr": detr.FAMILY}

_BPIM = YoloConfig(big=True, awf=True, pig=True, csf=True)
_CBW = DetrConfig(context_gfe=True, safpn=True, box_loss=BoxLossConfig("asiou"))
_RESNET = "resnet18.a1_in1k"

ARCHITECTURES: dict[str, YoloConfig | DetrConfig] = {
    "yolov5n-p2": YoloConfig(),
    "bpim-n": _BPIM,
    "yolov5l-p2": YoloConfig(size="l"),
    "bpim-l": replace(_BPIM, size="l"),
    "rtdetr-r18": DetrConfig(),
    "cbw-detr-r18": _CBW,
    "rtdetr-n": DetrConfig(size="n"),
    "cbw-detr-n": replace(_CBW, size="n"),
    "yolo-resnet18": YoloConfig(backbone=_RESNET),
    "bpim-resnet18": replace(_BPIM, backbone=_RESNET),
}
"""Each baseline is followed by its improved model."""
PAIRS = list(zip(list(ARCHITECTURES)[::2], list(ARCHITECTURES)[1::2], strict=True))
DEFAULT_PAIR = ("yolo-resnet18", "bpim-resnet18")
"""The most accurate of those that come with weights."""

Architecture = dict[str, Any]
"""A configuration as a card stores it."""


def family_of(architecture: Architecture) -> Family:
    if (name := architecture.get("family")) not in FAMILIES:
        raise NadirError(f"No model family is called {name}; choose {', '.join(FAMILIES)}.")
    return FAMILIES[name]


def architecture_of(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise NadirError(f"No architecture is called {name}; choose {', '.join(ARCHITECTURES)}.")
    return asdict(ARCHITECTURES[name])


def changed(architecture: Architecture, changes: dict[str, Any]) -> Architecture:
    """With some settings replaced. Those of the box loss are given under `box_loss`."""
    loss = changes.get("box_loss", {})
    loss = {"name": loss} if isinstance(loss, str) else loss
    current = asdict(config_of(architecture))
    return asdict(config_of(current | changes | {"box_loss": current["box_loss"] | loss}))


def config_of(architecture: Architecture) -> YoloConfig | DetrConfig:
    kind = family_of(architecture).config
    fields = dict(architecture)
    if "box_loss" in fields:
        fields["box_loss"] = checked(BoxLossConfig, fields["box_loss"])
    config: YoloConfig | DetrConfig = checked(kind, fields)
    return config


def checked(kind: type, fields: dict[str, Any]) -> Any:
    """A dataclass from a file's or a user's settings, with a sentence for any that is wrong."""
    hints = get_type_hints(kind)
    for name, value in fields.items():
        if name not in hints:
            raise NadirError(f"There is no setting {name}; choose from {', '.join(hints)}.")
        hint = hints[name]
        if get_origin(hint) is Literal and value not in get_args(hint):
            raise NadirError(f"{name} cannot be {value}; choose {', '.join(get_args(hint))}.")
        if hint in (bool, int, float) and type(value) not in (hint, int if hint is float else hint):
            raise NadirError(f"{name} must be of type {hint.__name__}, not {value!r}.")
    return kind(**fields)


def build_network(architecture: Architecture, classes: int) -> "Network":
    """Build a network with random weights."""
    return family_of(architecture).build(config_of(architecture), classes)


def blank_card(name: str, architecture: Architecture, classes: list[str], size: int) -> Card:
    """Make the card of a model that trains on inputs of one size."""
    return Card(name, classes, architecture, **family_of(architecture).card_settings(size))

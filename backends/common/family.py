"""What a family of detectors registers. Its losses and parameter groups are on its `Network`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from backends.card import Card
    from backends.common.network import Network


class Family(NamedTuple):
    config: type
    """The dataclass of its sizes and switches."""
    build: Callable[[Any, int], "Network"]
    """Builds a network from a config and a number of classes. Only this imports PyTorch."""
    card_settings: Callable[[int], dict[str, Any]]
    """Gives the tiling and suppression for a network that trained on inputs of some size."""
    tolerates_bfloat16: bool
    """Whether its boxes stay put when the convolutions run in bfloat16."""
    load_published: Callable[[Path], tuple["Network", "Card"]] | None = None
    """Loads a folder of weights that another library saved, if the family has such a form."""
    has_oriented_head: bool = False
    """Whether its config has the switch `oriented`."""

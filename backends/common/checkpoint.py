"""Checkpoints: half-precision safetensors, with a JSON card of the same name beside them."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from backends.card import Card, read_card, write_card
from backends.common.errors import NadirError, refuse_pickle
from backends.common.files import atomic_write
from backends.common.network import Network
from backends.registry import Architecture, build_network, family_of


def save_checkpoint(network: Network, card: Card, path: Path) -> None:
    # Buffers are few and stay in full precision: a running variance can overflow a half.
    learned = {name for name, _ in network.named_parameters()}
    tensors = {
        name: (tensor.half() if name in learned else tensor).cpu().contiguous()
        for name, tensor in network.state_dict().items()
    }
    with atomic_write(path) as draft:
        draft.write_bytes(save(tensors))
    write_card(card, path.with_suffix(".json"))


def read_tensors(path: Path) -> dict[str, Tensor]:
    """Read a safetensors file. Nothing is unpickled, so a file cannot run code."""
    refuse_pickle(path)
    try:
        return load_file(path)
    except (SafetensorError, OSError) as error:
        raise NadirError(f"{path.name} is not a safetensors checkpoint ({error}).") from error


def load_checkpoint(path: Path) -> tuple[Network, Card]:
    tensors = read_tensors(path)
    card = read_card(path.with_suffix(".json"))
    try:
        network = build_network(card.architecture, len(card.classes))
        network.load_state_dict(tensors)
    except (RuntimeError, TypeError, KeyError) as error:
        raise NadirError(f"{path.name} does not fit the architecture on its card.") from error
    return network.eval(), card


def load_trainable(source: Path, architecture: Architecture) -> tuple[Network, Card]:
    """Load a checkpoint, or a folder of published weights of the architecture's family."""
    load_published = family_of(architecture).load_published
    if source.is_dir() and load_published:
        return load_published(source)
    return load_checkpoint(source)

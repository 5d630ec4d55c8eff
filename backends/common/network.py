"""What the detector, Grad-CAM++ and the trainer need from a PyTorch model."""

from abc import ABC, abstractmethod
from typing import Any, Literal, NamedTuple, Protocol

import torch
from torch import Tensor, nn

Depth = Literal["backbone", "neck", "head"]
"""Where in a network a heatmap reads its feature maps."""


class TrainingSettings(Protocol):
    """The values of a recipe that a family chooses among."""

    @property
    def yolo_loss(self) -> Any: ...
    @property
    def dense_gain(self) -> float: ...
    @property
    def detr_rate_share(self) -> float: ...


class Target(NamedTuple):
    """The objects of one training image, in input pixels."""

    xyxy: Tensor
    class_id: Tensor
    xywhr: Tensor | None = None
    """The same objects as oriented boxes, which only an oriented head needs."""


class Candidates(NamedTuple):
    """Every box that a network proposes, in input pixels."""

    boxes: Tensor
    """(B, N, 4) xyxy, or xywhr (5), or an oriented head's 8 numbers: see `box_code.decoded`."""
    scores: Tensor
    """(B, N, classes)."""


class Readable(nn.Module, ABC):
    """A detector over (B, 3, H, W) RGB in [0, 1]. `forward` gives raw outputs of any form."""

    @abstractmethod
    def decode(self, raw: Any) -> Candidates:
        """Turn raw outputs into boxes and scores."""

    @abstractmethod
    def logits(self, raw: Any) -> Tensor:
        """Evidence for each candidate and class, (B, N, classes), whose gradient does not fade."""

    @abstractmethod
    def heatmap_layers(self, depth: Depth = "neck") -> list[nn.Module]:
        """The layers that Grad-CAM++ hooks, finest first. Each gives one (B, C, H, W) map."""

    def fusion_weights(self, images: Tensor) -> dict[str, Tensor]:
        """How the neck mixes its levels, by name: a number, or the first image's (H, W) map."""
        return {}


class Network(Readable):
    """One of Nadir's own architectures, which it can also train."""

    box_loss: nn.Module

    @abstractmethod
    def losses(self, images: Tensor, targets: list[Target]) -> dict[str, Tensor]:
        """Run a training batch and give the weighted terms of its loss."""

    @abstractmethod
    def output_layers(self) -> list[nn.Module]:
        """Layers whose rows have fixed meanings, which Muon must not orthogonalise."""

    @abstractmethod
    def class_rows(self) -> dict[str, Tensor]:
        """For each tensor that depends on the classes, its rows for each class: (classes, rows)."""

    def pretrained_layers(self) -> list[nn.Module]:
        """Layers that arrive trained, and take a lower rate."""
        return []

    def configure_training(self, settings: TrainingSettings) -> None:
        """Choose the loss, and add any layers that only training uses."""

    def rate_share(self, settings: TrainingSettings) -> float:
        """Return the share of a recipe's learning rate that suits this family."""
        return 1.0

    def set_progress(self, share: float) -> None:
        """Tell a loss that follows a schedule how much of the run is done."""
        if (progress := getattr(self.box_loss, "progress", None)) is not None:
            progress.fill_(share)

    def prepare(self, sizes: Tensor) -> None:
        """Get ready to train from scratch, on objects with these (N, 2) widths and heights."""

    def inherit(self, parent: "Network", same_classes: dict[int, int]) -> None:
        """Take a parent's weights. `same_classes` gives its index for each class that it shares."""
        own, theirs, parent_rows = self.state_dict(), parent.state_dict(), parent.class_rows()
        for name, rows in self.class_rows().items():
            merged = own[name].clone()
            merged[_other_rows(merged, rows)] = theirs[name][
                _other_rows(theirs[name], parent_rows[name])
            ]
            for child, source in same_classes.items():
                merged[rows[child]] = theirs[name][parent_rows[name][source]]
            theirs[name] = merged
        # A variant with other modules than its parent takes what the two have in common.
        fitting = {
            name: t for name, t in theirs.items() if name in own and own[name].shape == t.shape
        }
        self.load_state_dict(own | fitting)


def with_packed_gradient(normalised: Tensor) -> Tensor:
    """Make the gradient that reaches a BatchNorm's output contiguous.

    With a batch of one on a CPU, PyTorch's BatchNorm misreads a gradient that is a slice of
    transposed tokens, and silently scatters it over the map.
    """
    if normalised.requires_grad and len(normalised) == 1:
        normalised.register_hook(Tensor.contiguous)
    return normalised


def _other_rows(tensor: Tensor, class_rows: Tensor) -> Tensor:
    return ~torch.isin(torch.arange(len(tensor)), class_rows.flatten())

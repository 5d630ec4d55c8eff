"""Writing a network as ONNX, and checking the file against PyTorch."""

import json
import warnings
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from backends.card import Card
from backends.common.box_code import decoded
from backends.common.errors import NadirError
from backends.common.files import atomic_write
from backends.common.folding import folded
from backends.common.network import Network
from backends.registry import is_oriented
from backends.runtimes.engines import CARD_KEY, onnx_session
from backends.runtimes.parity import comparable_rows, row_differences

OPSET = 17
TOLERANCE = 2e-3


class Decoded(nn.Module):
    def __init__(self, network: Network, coded: bool):
        super().__init__()
        self.coded = coded
        self.network = folded(network).cpu()

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        boxes, scores = self.network.decode(self.network(images))
        return boxes if self.coded else decoded(boxes, torch), scores


def export_onnx(network: Network, card: Card, path: Path, coded: bool = False) -> float:
    """Write the file, and return its largest difference from PyTorch.

    The graph takes `images` (1, 3, H, W) in [0, 1], and gives `xyxy` (1, N, 4) in pixels and
    `scores` (1, N, classes). An oriented model gives `xywhr` (1, N, 5) in place of `xyxy`.
    The card is in its metadata.

    A `coded` graph leaves oriented boxes as the head gives them. Decoding only the best few
    afterwards saves a sixth of a small network's time.
    """
    boxes = "xyxy"
    if is_oriented(card.architecture):
        boxes = "coded" if coded else "xywhr"
    side = 128 if card.shrinks_tiles else card.tile
    free = {"images": {2: "height", 3: "width"}, boxes: {1: "boxes"}, "scores": {1: "boxes"}}
    with atomic_write(path) as draft, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            Decoded(network, coded).eval(),
            (torch.zeros(1, 3, side, side),),
            draft,
            # The tracing exporter takes seconds where the newer one takes a minute.
            dynamo=False,
            input_names=["images"],
            output_names=[boxes, "scores"],
            opset_version=OPSET,
            dynamic_axes=free if card.shrinks_tiles else None,
        )
        graph = onnx.load(draft)
        onnx.helper.set_model_props(graph, {CARD_KEY: json.dumps(card.to_dict())})
        onnx.save(graph, draft)
        return check_export(network, card, draft)


def check_export(network: Network, card: Card, file: Path) -> float:
    """Return the largest difference in a score, or in a box as a share of the input.

    Where the graph allows it, the check runs on another size than the one traced.
    """
    size = (160, 224) if card.shrinks_tiles else (card.tile, card.tile)
    images = torch.rand(1, 3, *size, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        expected = [part.numpy() for part in network.cpu().eval().decode(network(images))]
    actual = onnx_session(file).run(None, {"images": images.numpy()})
    tables = [
        comparable_rows(boxes[0], scores[0], max(size)) for boxes, scores in (expected, actual)
    ]
    difference = float(row_differences(tables[0], tables[1], TOLERANCE).max())
    if difference > TOLERANCE:
        raise NadirError(
            f"The ONNX export of {card.name} differs from PyTorch; use --runtime torch."
        )
    return difference

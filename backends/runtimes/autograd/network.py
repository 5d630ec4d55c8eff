"""An ONNX detector as a network that heatmaps can read."""

from collections.abc import Callable
from functools import partial, reduce

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from backends.common.network import Candidates, Depth, Readable
from backends.detector import GREY
from backends.runtimes.autograd.feature_maps import feature_maps
from backends.runtimes.autograd.graph import (
    LAYERS,
    Node,
    Shapes,
    after_last_layer,
    downstream,
    outputs_of,
    upstream,
)
from backends.runtimes.autograd.interpreter import Interpreter
from backends.runtimes.onnx_header import LUMA, Header
from backends.runtimes.onnx_layouts import Layout

LOGIT_RANGE = (-30.0, 12.0)
"""Within it, a sigmoid does not round to 0 or 1 in single precision."""


class GraphInput(nn.Module):
    """From (1, 3, H, W) in [0, 1] to the size, channels, levels and batch that a graph takes."""

    luma: Tensor
    mean: Tensor
    deviation: Tensor

    def __init__(self, header: Header):
        super().__init__()
        self.header = header
        for name, values in ("luma", LUMA), ("mean", header.mean), ("deviation", header.deviation):
            self.register_buffer(name, torch.tensor(values).view(-1, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        height, width = self.header.input_size(*images.shape[2:])
        if (height, width) != images.shape[2:]:
            room = (0, width - images.shape[3], 0, height - images.shape[2])
            images = F.pad(images, room, value=GREY / 255)
        if self.header.channels == 1:
            images = (images * self.luma).sum(1, keepdim=True)
        return ((images - self.mean) / self.deviation).expand(self.header.batch, -1, -1, -1)


class Tap(nn.Module):
    """Stands at one feature map, for hooks to attach to."""

    def __init__(self, name: str):
        super().__init__()
        self.name = name

    def forward(self, features: Tensor) -> Tensor:
        return features


class GraphNetwork(Readable):
    def __init__(self, graph: Interpreter, header: Header, layout: Layout, shapes: Shapes):
        """`layout` reads the tensors that `graph` returns, and `shapes` are from one run of it."""
        super().__init__()
        self.prepare = GraphInput(header)
        self.graph = graph
        self.layout = layout
        self.maps = feature_maps(graph, shapes)
        names = dict.fromkeys(name for level in self.maps.values() for name in level)
        self.taps = nn.ModuleList(map(Tap, names))
        self.steps: dict[str, Callable[[Tensor], Tensor]] = {
            **dict.fromkeys(_score_logits(graph.nodes), _unsaturated),
            **dict.fromkeys(_query_attention(graph.nodes, shapes), Tensor.detach),
            **dict.fromkeys(_query_boxes(graph.nodes, shapes), Tensor.detach),
        }
        self.tap_index = {name: i for i, name in enumerate(names)}

    def forward(self, images: Tensor) -> list[Tensor]:
        """Return xyxy or xywhr in pixels, then the chances whose product is the scores."""
        # The graph decodes its own boxes, which half precision would move by whole pixels.
        with torch.autocast("cuda", enabled=False):
            each = [self._run(image[None]) for image in images]
        return [torch.stack(parts) for parts in zip(*each, strict=True)]

    def _run(self, image: Tensor) -> list[Tensor]:
        inputs = self.prepare(image)
        taps = {name: partial(_first_copy, self.taps[i]) for name, i in self.tap_index.items()}
        boxes, *chances = self.layout.split(self.graph(inputs, self.steps | taps), _sigmoid)
        return [boxes @ boxes.new_tensor(self.layout.to_pixels(*inputs.shape[2:])), *chances]

    def decode(self, raw: list[Tensor]) -> Candidates:
        return Candidates(raw[0], reduce(torch.mul, raw[1:]))

    def logits(self, raw: list[Tensor]) -> Tensor:
        """Undo each final sigmoid, which also cancels the fading of its gradient."""
        return reduce(torch.add, (chances.clamp(1e-30, 1 - 1e-7).logit() for chances in raw[1:]))

    def heatmap_layers(self, depth: Depth = "neck") -> list[nn.Module]:
        return [self.taps[self.tap_index[name]] for name in self.maps[depth]]


def _first_copy(tap: nn.Module, features: Tensor) -> Tensor:
    """Show hooks one map, also where a fixed batch makes the graph compute several copies."""
    tapped: Tensor = tap(features[:1])
    return tapped.expand_as(features)


def _unsaturated(logits: Tensor) -> Tensor:
    """Limit logits in value, and leave their gradient as it is."""
    return logits + (logits.clamp(*LOGIT_RANGE) - logits).detach()


def _sigmoid(logits: Tensor) -> Tensor:
    return _unsaturated(logits).sigmoid()


def _score_logits(nodes: list[Node]) -> list[str]:
    return [node.inputs[0] for node in after_last_layer(nodes) if node.operator == "Sigmoid"]


def _decoder(nodes: list[Node]) -> list[Node]:
    """Return what follows a DETR's choice of queries. A TopK among convolutions is not that."""
    convolved = upstream(nodes, [node.inputs[0] for node in nodes if node.operator == "Conv"])
    choices = set(outputs_of(node for node in nodes if node.operator == "TopK"))
    return downstream(nodes, choices.difference(outputs_of(convolved)))


def _query_boxes(nodes: list[Node], shapes: Shapes) -> list[str]:
    """Name the boxes around which queries look.

    A DETR stops gradients at these, but its export does not say so. Through them comes mere noise.
    """
    read = [node.inputs[0] for node in nodes if node.operator in LAYERS]
    inner = set(outputs_of(upstream(nodes, read))).intersection(shapes)
    return [n for n in outputs_of(_decoder(nodes)) if n in inner and shapes[n][2:] == (4,)]


def _query_attention(nodes: list[Node], shapes: Shapes) -> list[str]:
    """Name the results of self-attention among a DETR's queries.

    A heatmap that followed them would light up the other queries' objects.
    """
    decoder = _decoder(nodes)
    weights = outputs_of(node for node in decoder if node.operator == "Softmax")
    square = {name for name in weights if name in shapes and len(set(shapes[name][-2:])) == 1}
    return outputs_of(n for n in decoder if n.operator == "MatMul" and n.inputs[0] in square)

"""The nodes of an ONNX graph, and what depends on what."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import onnx
import torch
from torch import Tensor

from backends.runtimes.autograd.operators import DTYPES

LAYERS = {"Conv", "ConvTranspose", "MatMul", "Gemm"}
"""The operators that hold a network's weights."""
Shapes = dict[str, tuple[int, ...]]
"""Of the floating-point tensors that depend on the image, by name, in the order of computation."""


@dataclass(frozen=True)
class Node:
    operator: str
    inputs: tuple[str, ...]
    """An optional input that is left out has an empty name."""
    outputs: tuple[str, ...]
    attributes: dict[str, Any]


def read_nodes(graph: onnx.GraphProto) -> list[Node]:
    """Return the nodes, each after those that it depends on."""
    nodes = []
    for node in graph.node:
        attributes = {entry.name: _attribute(entry) for entry in node.attribute}
        if node.op_type == "Split":
            attributes["num_outputs"] = len(node.output)
        nodes.append(Node(node.op_type, tuple(node.input), tuple(node.output), attributes))
    return nodes


def read_tensor(stored: onnx.TensorProto) -> Tensor:
    tensor = torch.tensor(onnx.numpy_helper.to_array(stored))
    return tensor.to(DTYPES.get(stored.data_type, tensor.dtype))


def _attribute(entry: onnx.AttributeProto) -> Any:
    value = onnx.helper.get_attribute_value(entry)
    if isinstance(value, onnx.TensorProto):
        return read_tensor(value)
    return value.decode() if isinstance(value, bytes) else value


def upstream(nodes: list[Node], names: Iterable[str]) -> list[Node]:
    """Return the nodes that are needed to compute the named tensors."""
    wanted = set(names)
    needed = []
    for node in reversed(nodes):
        if wanted.intersection(node.outputs):
            wanted.update(node.inputs)
            needed.append(node)
    return needed[::-1]


def downstream(nodes: list[Node], names: Iterable[str]) -> list[Node]:
    """Return the nodes that depend on the named tensors."""
    reached = set(names)
    dependent = []
    for node in nodes:
        if reached.intersection(node.inputs):
            reached.update(node.outputs)
            dependent.append(node)
    return dependent


def outputs_of(nodes: Iterable[Node]) -> list[str]:
    return [name for node in nodes for name in node.outputs]


def after_last_layer(nodes: list[Node]) -> list[Node]:
    """Return the nodes that feed no weights: those that decode and select boxes."""
    layers = outputs_of(node for node in nodes if node.operator in LAYERS)
    network = set(outputs_of(upstream(nodes, layers)))
    return [node for node in nodes if network.isdisjoint(node.outputs)]

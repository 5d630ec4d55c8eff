"""Opening an ONNX file as a PyTorch network, and checking that against ONNX Runtime."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch

from backends.card import Card
from backends.common.box_ops import Array
from backends.common.errors import NadirError
from backends.detector import Pixels
from backends.runtimes.autograd.graph import Node, read_nodes, read_tensor
from backends.runtimes.autograd.interpreter import Interpreter, UnsupportedGraphError
from backends.runtimes.autograd.network import GraphNetwork
from backends.runtimes.autograd.selection import angles, boxes_and_scores, tensors_at_cut
from backends.runtimes.eager import as_input
from backends.runtimes.engines import onnx_session
from backends.runtimes.onnx_header import Header, read_header
from backends.runtimes.onnx_import import onnx_card
from backends.runtimes.onnx_layouts import Layout, find_layout
from backends.runtimes.parity import comparable_rows, row_differences

TOLERANCE = 2e-3
"""In boxes as shares of the input, and in a tenth of the logarithm of scores."""
HALF_TOLERANCE = 2e-2
LEAST_SCORE = 1e-4
"""ONNX Runtime approximates the sigmoid, which shows in the logarithm of smaller scores."""
MATCHED_SHARE = 0.95
"""Rounding can make a DETR choose other queries among its last few."""
SUPPRESSION_IOU = 0.7
"""Stands in for the suppression that was cut off. It is the default of `nms=True`."""


def open_graph(path: Path) -> tuple[GraphNetwork, Card]:
    """Return a network with the file's outputs, or raise NadirError with the reason for none."""
    try:
        return _converted(path, read_header(path), onnx_card(path))
    except NadirError:
        raise
    except UnsupportedGraphError as error:
        raise NadirError(f"{path.name} cannot run with gradients: {error}.") from error
    except Exception as error:  # An operator may be used in a way that the table does not foresee.
        reason = next(iter(str(error).splitlines()), type(error).__name__).rstrip(".")
        raise NadirError(f"{path.name} cannot run with gradients: {reason}.") from error


def _converted(path: Path, header: Header, card: Card) -> tuple[GraphNetwork, Card]:
    probe = _probe(card)
    feeds = header.feeds(probe)
    outputs = onnx_session(path).run(None, feeds)
    layout = find_layout(header, outputs, len(card.classes))
    model = _simplified(path)
    network = _network(model, header, layout, feeds)

    size = feeds[header.entry].shape[2:]
    tolerance = HALF_TOLERANCE if header.is_half else TOLERANCE
    with torch.no_grad():
        boxes, scores = network.decode(network(as_input(probe, network)))
    actual = _rows(boxes[0].numpy(), scores[0].numpy(), size)
    expected = _rows(*layout.decode(outputs, *size), size)
    if layout.selects:
        _check_selected(expected, actual, len(card.classes), tolerance)
        # The file's own output may hold no box at all, so the tensors at the cut are compared too.
        at_cut = _tensors(model, network.graph.wanted, feeds)
        expected = _rows(*network.layout.decode(at_cut, *size), size)
    _require(row_differences(expected, actual, tolerance) <= tolerance)

    if _suppresses(model, header):
        return network, replace(card, nms_iou=SUPPRESSION_IOU)
    return network, layout.running_card(card)


def _suppresses(model: onnx.ModelProto, header: Header) -> bool:
    """Tell whether a graph has its own suppression. For oriented boxes that has no operator."""
    has_operator = any(node.op_type == "NonMaxSuppression" for node in model.graph.node)
    return has_operator or "'nms': True" in header.metadata.get("args", "")


def _network(
    model: onnx.ModelProto, header: Header, layout: Layout, feeds: dict[str, Array]
) -> GraphNetwork:
    """Build the part of the graph that gives every candidate."""
    nodes = read_nodes(model.graph)
    constants = {stored.name: read_tensor(stored) for stored in model.graph.initializer}
    constants |= {name: torch.tensor(feed) for name, feed in feeds.items()}
    images = constants.pop(header.entry).float()
    wanted = tensors_at_cut(nodes) if layout.selects else header.outputs
    if layout.form == "own":
        wanted = [wanted[0], *_factors(nodes, wanted[1])]
    graph = Interpreter(nodes, constants, header.entry, wanted)
    shapes = graph.shapes(images)
    if layout.selects:
        wanted = list(boxes_and_scores(nodes, shapes))
        if layout.is_oriented:
            wanted.append(angles(nodes, shapes, *wanted))
        graph = Interpreter(nodes, constants, header.entry, wanted)
        layout = replace(layout, form="cut")
    return GraphNetwork(graph, header, layout, shapes)


def _factors(nodes: list[Node], scores: str) -> tuple[str, ...]:
    """Name the objectness and the class chances, where the scores are their product."""
    last = next(node for node in nodes if scores in node.outputs)
    return last.inputs if last.operator == "Mul" else (scores,)


def _probe(card: Card) -> Pixels:
    """Make blocks of random colours. Fine noise averages out, and leaves every score alike."""
    height, width = (160, 224) if card.shrinks_tiles else (card.tile, card.tile)
    blocks = np.random.default_rng(0).integers(256, size=(1, height, width, 3), dtype=np.uint8)
    return blocks[:, np.arange(height) // 11][:, :, np.arange(width) // 7]


def _simplified(path: Path) -> onnx.ModelProto:
    """Fold constants and batch norms. This level of optimisation adds no special operators."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.log_severity_level = 3
    with tempfile.TemporaryDirectory() as scratch:
        options.optimized_model_filepath = str(Path(scratch, "model.onnx"))
        onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        model = onnx.load(options.optimized_model_filepath, load_external_data=False)
    onnx.load_external_data_for_model(model, str(path.parent))
    return model


def _tensors(model: onnx.ModelProto, names: list[str], feeds: dict[str, Array]) -> list[Array]:
    """Have ONNX Runtime compute tensors from inside a graph, which become its outputs."""
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    return list(session.run(names, feeds))


def _rows(boxes: Array, scores: Array, size: tuple[int, ...]) -> Array:
    """Compare scores by their logarithms: on a probe, most are too small to differ otherwise."""
    return comparable_rows(boxes, np.log(scores.clip(LEAST_SCORE)) / 10, max(size))


def _check_selected(selected: Array, candidates: Array, classes: int, tolerance: float) -> None:
    """Require that each box which the file keeps is a candidate, with its score for its class."""
    found = []
    first = selected.shape[1] - classes
    for row in selected[selected[:, first:].max(1) > np.log(2 * LEAST_SCORE) / 10]:
        columns = [*range(first), first + row[first:].argmax()]
        found.append(np.abs(candidates[:, columns] - row[columns]).max(1).min() <= tolerance)
    _require(np.array(found))


def _require(matched: Array) -> None:
    if matched.sum() < MATCHED_SHARE * len(matched):
        raise UnsupportedGraphError("its boxes in PyTorch differ from those in ONNX Runtime")

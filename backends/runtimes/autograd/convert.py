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
from backends.runtimes.autograd.graph import read_nodes, read_tensor
from backends.runtimes.autograd.interpreter import Interpreter, UnsupportedGraphError
from backends.runtimes.autograd.network import GraphInput, GraphNetwork
from backends.runtimes.autograd.selection import boxes_and_scores, tensors_at_cut
from backends.runtimes.eager import as_input
from backends.runtimes.engines import onnx_session
from backends.runtimes.onnx_header import Header, read_header
from backends.runtimes.onnx_import import onnx_card
from backends.runtimes.onnx_layouts import find_layout
from backends.runtimes.parity import row_differences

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
    expected = onnx_session(path).run(None, feeds)
    layout = find_layout(header, expected, len(card.classes))
    model = _simplified(path)
    nodes = read_nodes(model.graph)
    constants = {stored.name: read_tensor(stored) for stored in model.graph.initializer}
    constants |= {name: torch.tensor(feed) for name, feed in feeds.items() if name != header.entry}

    wanted = tensors_at_cut(nodes) if layout.selects else header.outputs
    graph = Interpreter(nodes, constants, header.entry, wanted)
    shapes = graph.shapes(GraphInput(header)(torch.tensor(probe).permute(0, 3, 1, 2) / 255))
    dense = layout
    if layout.selects:
        wanted = list(boxes_and_scores(nodes, shapes, header.batch))
        graph = Interpreter(nodes, constants, header.entry, wanted)
        dense = replace(layout, form="cut")
    network = GraphNetwork(graph, header, dense, shapes)

    size = feeds[header.entry].shape[2:]
    with torch.no_grad():
        xyxy, scores = (part[0].numpy() for part in network(as_input(probe, network)))
    actual = _rows(xyxy, scores, size)
    tolerance = HALF_TOLERANCE if header.is_half else TOLERANCE
    if layout.selects:
        # The file's own output may hold no box at all, so the tensors at the cut are compared too.
        _check_selected(_rows(*layout.decode(expected, *size), size), actual, tolerance)
        expected = _tensors(model, wanted, feeds)
    differences = row_differences(_rows(*dense.decode(expected, *size), size), actual, tolerance)
    _require(differences <= tolerance)

    suppresses = any(node.operator == "NonMaxSuppression" for node in nodes)
    card = layout.running_card(card)
    return network, replace(card, nms_iou=SUPPRESSION_IOU) if suppresses else card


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


def _rows(xyxy: Array, scores: Array, size: tuple[int, ...]) -> Array:
    """Compare scores by their logarithms: on a probe, most are too small to differ otherwise."""
    return np.hstack([xyxy / max(size), np.log(scores.clip(LEAST_SCORE)) / 10])


def _check_selected(selected: Array, candidates: Array, tolerance: float) -> None:
    """Require that each box which the file keeps is a candidate, with its score for its class."""
    found = []
    for row in selected[selected[:, 4:].max(1) > np.log(2 * LEAST_SCORE) / 10]:
        columns = [0, 1, 2, 3, 4 + row[4:].argmax()]
        found.append(np.abs(candidates[:, columns] - row[columns]).max(1).min() <= tolerance)
    _require(np.array(found))


def _require(matched: Array) -> None:
    if matched.sum() < MATCHED_SHARE * len(matched):
        raise UnsupportedGraphError("its boxes in PyTorch differ from those in ONNX Runtime")

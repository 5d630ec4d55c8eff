"""The size of an ONNX model, and the work that it does for one image."""

from math import prod
from pathlib import Path

import onnx
from onnx.shape_inference import InferenceError, infer_shapes

Shapes = dict[str, list[int]]
"""By tensor. A dimension that is not known is 0."""
WEIGHT_TYPES = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.INT8)


def onnx_cost(path: Path, side: int) -> tuple[int, float | None]:
    """Count the stored weights, and the GFLOPs for one image. An open input size is set to `side`.

    GFLOPs are twice the multiply-adds of convolutions and matrix products, or None if the shape
    of one of those is known only when the model runs.
    """
    model = onnx.load(path, load_external_data=False)
    weights = {each.name: each for each in model.graph.initializer}
    parameters = sum(prod(each.dims) for each in weights.values() if each.data_type in WEIGHT_TYPES)
    image = next(each for each in model.graph.input if each.name not in weights)
    dimensions = image.type.tensor_type.shape.dim
    for dimension, size in zip(dimensions, (1, 3, side, side), strict=False):
        dimension.dim_value = dimension.dim_value if dimension.dim_value > 0 else size
    del model.graph.value_info[:]
    try:
        graph = infer_shapes(model, data_prop=True).graph
    except InferenceError:
        return parameters, None
    shapes = {name: list(each.dims) for name, each in weights.items()}
    for each in (*graph.input, *graph.value_info, *graph.output):
        shapes[each.name] = [dimension.dim_value for dimension in each.type.tensor_type.shape.dim]
    counts = [count for node in graph.node if (count := _multiply_adds(node, shapes)) is not None]
    if not (counts and all(counts)):
        return parameters, None
    return parameters, 2 * sum(counts) / dimensions[0].dim_value / 1e9


def _multiply_adds(node: onnx.NodeProto, shapes: Shapes) -> int | None:
    """Count a node's multiply-adds: 0 if they cannot be known, None if it is not counted."""
    if node.op_type not in ("Conv", "ConvTranspose", "MatMul", "Gemm"):
        return None
    first, second, result = (shapes.get(name) for name in (*node.input[:2], node.output[0]))
    if not (first and second and result):
        return 0
    if node.op_type == "Conv":
        return prod(result) * prod(second[1:])
    if node.op_type == "ConvTranspose":
        return prod(first) * prod(second[1:])
    if node.op_type == "Gemm":
        return prod(first) * result[-1]
    return prod(result) * first[-1]

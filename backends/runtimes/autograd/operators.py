"""The ONNX operators that detectors use, as PyTorch functions.

Inputs arrive by position and attributes by name. Later opsets turned several attributes into
inputs, so a parameter that has the attribute's name serves both.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import torch
from onnx import TensorProto
from torch import Tensor
from torch.nn import functional as F

Numbers = Tensor | Sequence[int] | None

DTYPES: dict[int, torch.dtype] = {
    TensorProto.FLOAT: torch.float32,
    # Gradients underflow in half precision, and Apple's GPUs have no double.
    TensorProto.FLOAT16: torch.float32,
    TensorProto.DOUBLE: torch.float32,
    TensorProto.INT64: torch.int64,
    TensorProto.INT32: torch.int64,
    TensorProto.UINT8: torch.uint8,
    TensorProto.BOOL: torch.bool,
}


def _list(numbers: Numbers) -> list[Any]:
    if isinstance(numbers, Tensor):
        return numbers.reshape(-1).tolist()
    return list(numbers or ())


def _pad(x: Tensor, pads: Numbers, value: Any = None, *, mode: str = "constant") -> Tensor:
    """ONNX lists every start and then every end; PyTorch lists pairs, from the last axis."""
    amounts = _list(pads)
    half = len(amounts) // 2
    pairs = [amounts[axis + end] for axis in reversed(range(half)) for end in (0, half)]
    if not any(pairs):
        return x
    if mode == "constant":
        return F.pad(x, pairs, value=0.0 if value is None else float(value))
    return F.pad(x, pairs[: 2 * (x.ndim - 2)], {"edge": "replicate"}.get(mode, mode))


def _window(x: Tensor, attributes: dict[str, Any], fill: float) -> tuple[Tensor, Any, Any]:
    """Return the input, strides and padding of a sliding window. Uneven padding is applied here."""
    axes = x.ndim - 2
    strides = attributes.get("strides", [1] * axes)
    pads = attributes.get("pads", [0] * 2 * axes)
    if (automatic := attributes.get("auto_pad", "")).startswith("SAME"):
        sides = zip(x.shape[2:], strides, attributes["kernel_shape"], strict=True)
        totals = [max(0, kernel - 1 - (side - 1) % stride) for side, stride, kernel in sides]
        less = [total // 2 for total in totals]
        more = [total - total // 2 for total in totals]
        pads = less + more if automatic == "SAME_UPPER" else more + less
    if pads[:axes] == pads[axes:]:
        return x, strides, pads[:axes]
    return _pad(x, pads, fill), strides, 0


def _conv(x: Tensor, weight: Tensor, bias: Tensor | None = None, **attributes: Any) -> Tensor:
    x, strides, pads = _window(x, {"kernel_shape": weight.shape[2:]} | attributes, 0)
    convolve = (F.conv1d, F.conv2d, F.conv3d)[x.ndim - 3]
    dilations = attributes.get("dilations", 1)
    return convolve(x, weight, bias, strides, pads, dilations, attributes.get("group", 1))


def _conv_transpose(x: Tensor, weight: Tensor, bias: Any = None, **attributes: Any) -> Tensor:
    x, strides, pads = _window(x, attributes, 0)
    extra = attributes.get("output_padding", 0)
    dilations = attributes.get("dilations", 1)
    groups = attributes.get("group", 1)
    return F.conv_transpose2d(x, weight, bias, strides, pads, extra, groups, dilations)


def _max_pool(x: Tensor, **attributes: Any) -> Tensor:
    x, strides, pads = _window(x, attributes, -math.inf)
    dilations = attributes.get("dilations", 1)
    ceil = bool(attributes.get("ceil_mode"))
    return F.max_pool2d(x, attributes["kernel_shape"], strides, pads, dilations, ceil)


def _average_pool(x: Tensor, **attributes: Any) -> Tensor:
    x, strides, pads = _window(x, attributes, 0)
    ceil = bool(attributes.get("ceil_mode"))
    counts_padding = bool(attributes.get("count_include_pad"))
    return F.avg_pool2d(x, attributes["kernel_shape"], strides, pads, ceil, counts_padding)


def _resize(
    x: Tensor, _roi: Any = None, scales: Numbers = None, sizes: Numbers = None, **attributes: Any
) -> Tensor:
    size = _list(sizes) or [int(n * s) for n, s in zip(x.shape, _list(scales), strict=True)]
    if (mode := attributes.get("mode", "nearest")) == "nearest":
        return F.interpolate(x, size[2:])
    aligned = attributes.get("coordinate_transformation_mode") == "align_corners"
    return F.interpolate(x, size[2:], mode=f"bi{mode}", align_corners=aligned)


def _grid_sample(
    x: Tensor,
    grid: Tensor,
    *,
    mode: str = "linear",
    padding_mode: str = "zeros",
    align_corners: int = 0,
) -> Tensor:
    mode = {"linear": "bilinear", "cubic": "bicubic"}.get(mode, mode)
    return F.grid_sample(x, grid, mode, padding_mode, bool(align_corners))


def _gemm(a: Tensor, b: Tensor, c: Tensor | None = None, **attributes: Any) -> Tensor:
    a = a.T if attributes.get("transA") else a
    b = b.T if attributes.get("transB") else b
    product: Tensor = a @ b * attributes.get("alpha", 1)
    return product if c is None else product + c * attributes.get("beta", 1)


def _layer_norm(x: Tensor, scale: Tensor, bias: Tensor | None = None, **attributes: Any) -> Tensor:
    shape = x.shape[attributes.get("axis", -1) :]
    return F.layer_norm(x, shape, scale, bias, attributes.get("epsilon", 1e-5))


def _batch_norm(
    x: Tensor, scale: Tensor, bias: Tensor, mean: Tensor, variance: Tensor, **attributes: Any
) -> Tensor:
    gain = scale / (variance + attributes.get("epsilon", 1e-5)).sqrt()
    by_channel = (-1, *[1] * (x.ndim - 2))
    return x * gain.view(by_channel) + (bias - mean * gain).view(by_channel)


def _reshape(x: Tensor, shape: Tensor, *, allowzero: int = 0) -> Tensor:
    sides = enumerate(_list(shape))
    return x.reshape([x.shape[axis] if n == 0 and not allowzero else n for axis, n in sides])


def _squeeze(x: Tensor, axes: Numbers = None) -> Tensor:
    return x.squeeze() if axes is None else x.squeeze(_list(axes))


def _unsqueeze(x: Tensor, axes: Numbers) -> Tensor:
    rank = x.ndim + len(_list(axes))
    return reduce(torch.unsqueeze, sorted(axis % rank for axis in _list(axes)), x)


def _split(x: Tensor, split: Numbers = None, *, axis: int = 0, num_outputs: int) -> Any:
    return x.chunk(num_outputs, axis) if split is None else torch.split(x, _list(split), axis)


def _slice(
    x: Tensor, starts: Numbers, ends: Numbers, axes: Numbers = None, steps: Numbers = None
) -> Tensor:
    count = len(_list(starts))
    cuts = map(slice, _list(starts), _list(ends), _list(steps) or [1] * count)
    for axis, cut in zip(_list(axes) or range(count), cuts, strict=True):
        start, end, step = cut.indices(x.shape[axis])
        if step > 0:
            x = x[(slice(None),) * (axis % x.ndim) + (slice(start, end, step),)]
        else:
            x = x.index_select(axis, torch.arange(start, end, step, device=x.device))
    return x


def _gather(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    index = indices if indices.ndim else int(indices)
    return x[(slice(None),) * (axis % x.ndim) + (index,)]


def _scatter_nd(x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none") -> Tensor:
    return x.index_put(indices.unbind(-1), updates, accumulate=reduction == "add")


def _divide(a: Tensor, b: Tensor) -> Tensor:
    return torch.div(a, b, rounding_mode=None if a.is_floating_point() else "trunc")


def _top_k(x: Tensor, k: Any, *, axis: int = -1, largest: int = 1, **_: Any) -> Any:
    """Break ties by position, as ONNX does and `torch.topk` does not."""
    ordered = x.sort(dim=axis, descending=bool(largest), stable=True)
    return tuple(part.narrow(axis, 0, int(k)) for part in ordered)


def _reduction(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def run(
        x: Tensor, axes: Numbers = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Tensor:
        if noop_with_empty_axes and not _list(axes):
            return x
        return function(x, dim=_list(axes) or list(range(x.ndim)), keepdim=bool(keepdims))

    return run


def _product(x: Tensor, dim: list[int], keepdim: bool) -> Tensor:
    for axis in dim:
        x = x.prod(axis, keepdim=True)
    return x if keepdim else x.squeeze(dim)


def _filled(shape: Tensor, *, value: Tensor | None = None) -> Tensor:
    fill = torch.zeros(()) if value is None else value.reshape(())
    return fill.to(shape.device).expand(_list(shape))


def _clip(x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    return x if min is None and max is None else x.clamp(min, max)


def _shape(x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return torch.tensor(x.shape[start:end], dtype=torch.int64, device=x.device)


_SAME_IN_LOWER_CASE = (
    "Abs Add Atan Ceil Cos Erf Exp Floor Greater Less Log MatMul Mul Neg Reciprocal Relu Round "
    "Sigmoid Sign Sin Sqrt Sub Tanh Where IsNaN"
)

OPERATORS: dict[str, Callable[..., Any]] = {
    **{name: getattr(torch, name.lower()) for name in _SAME_IN_LOWER_CASE.split()},
    "And": torch.logical_and,
    "ArgMax": lambda x, axis=0, keepdims=1, **_: x.argmax(axis, bool(keepdims)),
    "AveragePool": _average_pool,
    "BatchNormalization": _batch_norm,
    "Cast": lambda x, to, **_: x.to(DTYPES[to]),
    "Clip": _clip,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "ConstantOfShape": _filled,
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "CumSum": lambda x, axis, **_: x.cumsum(int(axis)),
    "Div": _divide,
    "Einsum": lambda *parts, equation: torch.einsum(equation, *parts),
    "Elu": F.elu,
    "Equal": torch.eq,
    "Expand": lambda x, shape: x.expand(torch.broadcast_shapes(x.shape, _list(shape))),
    "Flatten": lambda x, axis=1: x.reshape(math.prod(x.shape[:axis]), -1),
    "Gather": _gather,
    "GatherElements": lambda x, indices, axis=0: x.gather(axis, indices % x.shape[axis]),
    "GatherND": lambda x, indices, **_: x[indices.unbind(-1)],
    "Gelu": F.gelu,
    "Gemm": _gemm,
    "GlobalAveragePool": lambda x: x.mean(list(range(2, x.ndim)), keepdim=True),
    "GlobalMaxPool": lambda x: x.amax(list(range(2, x.ndim)), keepdim=True),
    "GreaterOrEqual": torch.ge,
    "GridSample": _grid_sample,
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: (alpha * x + beta).clamp(0, 1),
    "HardSwish": F.hardswish,
    "Identity": lambda x: x,
    "InstanceNormalization": lambda x, scale, bias, epsilon=1e-5: F.instance_norm(
        x, weight=scale, bias=bias, eps=epsilon
    ),
    "LayerNormalization": _layer_norm,
    "LeakyRelu": lambda x, alpha=0.01: F.leaky_relu(x, alpha),
    "LessOrEqual": torch.le,
    "Max": lambda *parts: reduce(torch.maximum, parts),
    "MaxPool": _max_pool,
    "Min": lambda *parts: reduce(torch.minimum, parts),
    "Mish": F.mish,
    "Mod": lambda a, b, fmod=0: a.fmod(b) if fmod else a % b,
    "Not": torch.logical_not,
    "Or": torch.logical_or,
    "PRelu": lambda x, slope: torch.where(x < 0, x * slope, x),
    "Pad": _pad,
    "Pow": lambda x, power: x.pow(power).to(x.dtype),
    "Range": lambda start, end, step: torch.arange(
        start.item(), end.item(), step.item(), dtype=start.dtype, device=start.device
    ),
    "ReduceL2": _reduction(torch.linalg.vector_norm),
    "ReduceMax": _reduction(torch.amax),
    "ReduceMean": _reduction(torch.mean),
    "ReduceMin": _reduction(torch.amin),
    "ReduceProd": _reduction(_product),
    "ReduceSum": _reduction(torch.sum),
    "Reshape": _reshape,
    "Resize": _resize,
    "ScatterND": _scatter_nd,
    "Shape": _shape,
    "Slice": _slice,
    "Softmax": lambda x, axis=-1: x.softmax(axis),
    "Softplus": F.softplus,
    "Split": _split,
    "Squeeze": _squeeze,
    "Sum": lambda *parts: reduce(torch.add, parts),
    "Tile": lambda x, repeats: x.repeat(_list(repeats)),
    "TopK": _top_k,
    "Transpose": lambda x, perm=None: x.permute(perm or list(reversed(range(x.ndim)))),
    "Unsqueeze": _unsqueeze,
}

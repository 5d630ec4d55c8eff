"""The operators whose PyTorch form is easy to get wrong, against ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
import torch
from onnx import ValueInfoProto, helper, numpy_helper

from backends.runtimes.autograd.graph import read_nodes
from backends.runtimes.autograd.operators import OPERATORS
from backends.runtimes.parity import row_differences

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(1, 4, 5, 6)).astype(np.float32)
KERNEL = RANDOM.normal(size=(4, 2, 2, 3)).astype(np.float32)
SCALES = np.float32([1, 1, 2, 2])
WINDOW = {"kernel_shape": [2, 2], "strides": [2, 2]}

CASES = [
    ("Conv", [X, KERNEL], {"group": 2, "pads": [0, 1, 1, 0], "dilations": [1, 2]}),
    ("Conv", [X, KERNEL], {"group": 2, "auto_pad": "SAME_UPPER", "strides": [2, 2]}),
    ("Conv", [X, KERNEL], {"group": 2, "auto_pad": "SAME_LOWER"}),
    ("ConvTranspose", [X, KERNEL], {"strides": [2, 2], "output_padding": [1, 1]}),
    ("MaxPool", [X], WINDOW | {"pads": [0, 0, 1, 1]}),
    ("AveragePool", [X], WINDOW | {"ceil_mode": 1}),
    ("Resize", [X, None, SCALES], {"coordinate_transformation_mode": "asymmetric"}),
    ("Resize", [X, None, None, [1, 4, 10, 9]], {"mode": "linear"}),
    ("Pad", [X, [0, 0, 1, 2, 0, 0, 3, 0]], {"mode": "edge"}),
    ("Pad", [X, [0, 1, 0, 2, 0, 0, 1, 0], np.float32(3)], {}),
    ("Slice", [X, [-1, 1], [-(2**62), 2**62], [3, -2], [-2, 2]], {}),
    ("Gather", [X, [[0, -1], [2, 1]]], {"axis": 2}),
    ("Gather", [X, -1], {"axis": -1}),
    ("GatherND", [X, [[0, 1], [0, 3]]], {}),
    ("ScatterND", [X, [[0, 1]], X[:, 0]], {}),
    ("Reshape", [X, [0, 0, -1]], {}),
    ("Unsqueeze", [X, [-1, 1]], {}),
    ("Expand", [X[0, :, :1], [2, 1, 3, 1]], {}),
    ("Div", [[-7, 7], [2, 2]], {}),
    ("Mod", [[-7, 7], [3, -3]], {}),
    ("Clip", [X, None, np.float32(0.5)], {}),
    ("ReduceMean", [X], {"axes": [1, -1], "keepdims": 0}),
    ("ReduceProd", [X], {"axes": [1], "keepdims": 0}),
    ("ReduceSum", [X], {}),
    ("Gemm", [X[0, 0], X[0, 1], X[0, 2, 0, :5]], {"transB": 1, "alpha": 2.0, "beta": 0.5}),
    ("InstanceNormalization", [X, X[0, :, 0, 0], X[0, :, 1, 1]], {}),
    ("BatchNormalization", [X, *np.abs(X[0, :, 0, :4])], {}),
    ("HardSigmoid", [X], {"alpha": 1 / 6}),
    ("TopK", [X.round(), [3]], {}),
]


@pytest.mark.parametrize(("operator", "inputs", "attributes"), CASES)
def test_an_operator_equals_onnx_runtimes(operator, inputs, attributes):
    arrays = {f"in{i}": np.array(value) for i, value in enumerate(inputs) if value is not None}
    names = [f"in{i}" if value is not None else "" for i, value in enumerate(inputs)]
    outputs = ["out", "indices"] if operator == "TopK" else ["out"]
    graph = helper.make_graph(
        [helper.make_node(operator, names, outputs, **attributes)],
        "one node",
        [],
        [ValueInfoProto(name=outputs[-1])],
        [numpy_helper.from_array(array, name) for name, array in arrays.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    [expected] = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {})
    tensors = [torch.tensor(arrays[name]) if name else None for name in names]
    result = OPERATORS[operator](*tensors, **read_nodes(graph)[0].attributes)
    actual = result[-1] if operator == "TopK" else result
    assert actual.shape == expected.shape
    assert actual.numpy() == pytest.approx(expected, abs=1e-5)


def test_rows_may_come_in_any_order_but_each_must_stay_whole():
    rows = RANDOM.random((20, 6))
    assert row_differences(rows, rows[::-1], 1e-6).max() == 0
    scrambled = np.hstack([rows[:, :4], rows[::-1, 4:]])
    doubled = rows[[0, *range(19)]]
    for wrong in (scrambled, doubled, rows[1:], rows * np.nan):
        assert row_differences(rows, wrong, 1e-6).max() > 0.1

"""A PyTorch module that computes chosen tensors of an ONNX graph."""

from collections.abc import Callable, Iterator, Mapping

import torch
from torch import Tensor, nn

from backends.runtimes.autograd.graph import LAYERS, Node, Shapes, upstream
from backends.runtimes.autograd.operators import OPERATORS

Taps = Mapping[str, Callable[[Tensor], Tensor]]
"""By a tensor's name, a function that it passes through before any node reads it."""


class UnsupportedGraphError(Exception):
    """The reason that a graph cannot give gradients, as a clause."""


class Interpreter(nn.Module):
    def __init__(
        self, nodes: list[Node], constants: dict[str, Tensor], entry: str, wanted: list[str]
    ):
        """`entry` names the input, and `wanted` the tensors that `forward` returns."""
        super().__init__()
        self.nodes = upstream(nodes, wanted)
        self.entry = entry
        self.wanted = wanted
        if unknown := sorted({node.operator for node in self.nodes} - set(OPERATORS)):
            raise UnsupportedGraphError(f"Nadir has no gradient for {', '.join(unknown)}")
        self.last_reader = {name: node for node in self.nodes for name in node.inputs}
        used = [name for name in constants if name in self.last_reader or name in wanted]
        # PyTorch forbids the dots in ONNX's names.
        self.attribute_of = {name: f"constant{i}" for i, name in enumerate(used)}
        weights = {name for node in self.nodes if node.operator in LAYERS for name in node.inputs}
        for name, attribute in self.attribute_of.items():
            if name in weights:
                self.register_parameter(attribute, nn.Parameter(constants[name], False))
            else:
                self.register_buffer(attribute, constants[name])

    def forward(self, images: Tensor, taps: Taps) -> list[Tensor]:
        found = {name: value for name, value in self._run(images, taps) if name in self.wanted}
        return [found[name] for name in self.wanted]

    def shapes(self, images: Tensor) -> Shapes:
        """Run once, to learn the shape of every tensor that a gradient could pass through."""
        # Only `requires_grad` is of use here, so nothing is saved for a backward pass.
        unsaved = torch.autograd.graph.saved_tensors_hooks(lambda _: None, lambda _: images)
        with torch.enable_grad(), unsaved:
            computed = self._run(images.clone().requires_grad_(), {})
            return {name: tuple(value.shape) for name, value in computed if value.requires_grad}

    def _run(self, images: Tensor, taps: Taps) -> Iterator[tuple[str, Tensor]]:
        values = {name: getattr(self, attribute) for name, attribute in self.attribute_of.items()}
        values[self.entry] = images
        yield from values.items()
        for node in self.nodes:
            inputs = [values[name] if name else None for name in node.inputs]
            result = OPERATORS[node.operator](*inputs, **node.attributes)
            results = [result] if isinstance(result, Tensor) else result
            for name, value in zip(node.outputs, results, strict=True):
                values[name] = taps[name](value) if name in taps else value
                yield name, values[name]
            for name in node.inputs:
                if self.last_reader[name] is node:
                    values.pop(name, None)

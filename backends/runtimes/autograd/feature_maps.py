"""Finding a graph's backbone, neck and head from its wiring alone, whatever its layers are called.

A tensor *dominates* another if every path from the image to the other passes through it. The
output of a block dominates what follows, and a tensor inside a residual branch does not.
"""

import math
from itertools import groupby, pairwise

from backends.common.network import Depth
from backends.runtimes.autograd.graph import Node, Shapes, downstream, outputs_of, upstream
from backends.runtimes.autograd.interpreter import Interpreter, UnsupportedGraphError

MAX_STRIDE = 128
BACKBONE_STRIDE = 8
"""The finest that is read, unless the network also predicts at a finer one."""


def feature_maps(graph: Interpreter, shapes: Shapes) -> dict[Depth, list[str]]:
    """Name one (B, C, H, W) tensor for each stride at each depth, finest first."""
    nodes = [node for node in graph.nodes if any(name in shapes for name in node.outputs)]
    strides = _strides(nodes, shapes, graph.entry)
    chains = _dominator_chains(nodes, shapes, graph.entry)
    heads = _head_inputs(_final_convolutions(nodes, strides, graph.wanted), strides, chains)
    if not heads:
        raise UnsupportedGraphError("it has no convolutional feature maps")
    return {
        "backbone": _stage_outputs(nodes, strides, chains, heads),
        "neck": [_last_block_input(nodes, strides, chains, head) for head in heads],
        "head": heads,
    }


def stride_of(shape: tuple[int, ...], image: tuple[int, ...]) -> int | None:
    """Return the stride of a (B, C, H, W) map over an image, or None for any other tensor."""
    if len(shape) != 4 or shape[0] != image[0] or min(shape[2:]) < 2:
        return None
    sides = list(zip(image[2:], shape[2:], strict=True))
    powers = [2**i for i in range(1, MAX_STRIDE.bit_length())]
    # A vision transformer's patches need not be a power of two wide.
    for stride in (*powers, max(2, image[2] // shape[2])):
        if all(abs(side / stride - cells) < 1 for side, cells in sides):
            return stride
    return None


def _strides(nodes: list[Node], shapes: Shapes, entry: str) -> dict[str, int]:
    """Find the maps. Each descends from a convolution, since attention has such shapes too."""
    strides: dict[str, int] = {}
    # A layer norm takes a map through other shapes of the same size, and back.
    sizes: dict[str, int] = {}
    for node in nodes:
        from_map = node.operator.startswith("Conv") or any(name in strides for name in node.inputs)
        for name in filter(shapes.__contains__, node.outputs):
            size = math.prod(shapes[name])
            reshaped = size in map(sizes.get, node.inputs)
            stride = stride_of(shapes[name], shapes[entry])
            if stride and (from_map or reshaped):
                strides[name] = stride
            if name in strides or reshaped:
                sizes[name] = size
    return strides


def _dominator_chains(nodes: list[Node], shapes: Shapes, entry: str) -> dict[str, list[str]]:
    """For each tensor, its dominators from the image to itself."""
    chains = {entry: [entry]}
    for node in nodes:
        shared = _common([chains[name] for name in node.inputs if name in chains])
        chains |= {name: [*shared, name] for name in node.outputs if name in shapes}
    return chains


def _common(chains: list[list[str]]) -> list[str]:
    return [names[0] for names in zip(*chains, strict=False) if len(set(names)) == 1]


def _final_convolutions(
    nodes: list[Node], strides: dict[str, int], outputs: list[str]
) -> list[Node]:
    """Find those whose maps reach the outputs with no further convolution on the way."""
    convolutions = {
        n.outputs[0]: n for n in nodes if n.operator == "Conv" and n.outputs[0] in strides
    }
    others = [node for node in nodes if node.outputs[0] not in convolutions]
    read = {name for node in upstream(others, outputs) for name in node.inputs}
    return [node for name, node in convolutions.items() if name in read]


def _head_inputs(
    final: list[Node], strides: dict[str, int], chains: dict[str, list[str]]
) -> list[str]:
    """At each stride, find the last map that all of the final convolutions draw on."""
    heads = []
    for stride in sorted({strides[node.outputs[0]] for node in final}):
        level = [node for node in final if strides[node.outputs[0]] == stride]
        shared = _common([chains[node.inputs[0]] for node in level])
        maps = [name for name in shared if strides.get(name) == stride]
        heads.append(maps[-1] if maps else level[0].outputs[0])
    return heads


def _last_block_input(
    nodes: list[Node], strides: dict[str, int], chains: dict[str, list[str]], head: str
) -> str:
    """Find the merge of levels before the last convolution that looks at neighbouring positions.

    A blend after that one, such as BPIM's AWF, is as narrow in its view as the head itself.
    """
    padded = [
        node.outputs[0]
        for node in upstream(nodes, [head])
        if node.operator == "Conv" and any(node.attributes.get("pads", ()))
    ]
    level = [name for name in padded if strides.get(name) == strides[head]]
    deepest = max(level, key=lambda name: len(upstream(nodes, [name])), default=head)
    merges = (_last_merge(nodes, strides, chains[name]) for name in (deepest, head))
    return next(filter(None, merges), head)


def _last_merge(nodes: list[Node], strides: dict[str, int], chain: list[str]) -> str | None:
    """Find where another level last joined the one that ends the chain."""
    stride = strides[chain[-1]]
    maps = [name for name in chain if name in strides]
    for earlier, later in reversed(list(pairwise(maps))):
        if strides[later] != stride:
            break
        between = outputs_of(downstream(upstream(nodes, [later]), [earlier]))
        if any(strides.get(name, stride) != stride for name in between):
            return later
    return None


def _stage_outputs(
    nodes: list[Node], strides: dict[str, int], chains: dict[str, list[str]], heads: list[str]
) -> list[str]:
    """Follow the longest chain of dominators: the backbone is the part that nothing bypasses."""
    coarsest = strides[heads[-1]]
    enlarged = [
        node.inputs[0]
        for node in upstream(nodes, heads)
        if strides.get(node.inputs[0]) == coarsest > strides.get(node.outputs[0], coarsest)
    ]
    tips = [chains[name] for name in enlarged or heads[-1:]]
    last_stage = next(name for name in max(tips, key=len) if strides.get(name) == coarsest)
    trunk = _common([chain for chain in tips if last_stage in chain])
    if next(strides[name] for name in trunk if name in strides) == coarsest:
        return [_after_tokens(trunk, strides)]
    last: dict[int, str] = {}
    for name in trunk:
        if name in strides:
            last[strides[name]] = name
        elif coarsest in last:
            break  # The last stage has become tokens, for a transformer that belongs to the neck.
    finest = min(BACKBONE_STRIDE, strides[heads[0]])
    return [last[stride] for stride in sorted(last) if stride >= finest]


def _after_tokens(trunk: list[str], strides: dict[str, int]) -> str:
    """Find a vision transformer's first map after that of its patches."""
    runs = [list(run) for is_map, run in groupby(trunk, strides.__contains__) if is_map]
    return runs[1][0] if len(runs) > 1 else runs[0][-1]

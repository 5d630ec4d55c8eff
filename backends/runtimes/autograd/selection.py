"""Cutting a graph before it keeps its best boxes, so that a missed object still has a candidate."""

from backends.runtimes.autograd.graph import (
    Node,
    Shapes,
    after_last_layer,
    downstream,
    outputs_of,
    upstream,
)
from backends.runtimes.autograd.interpreter import UnsupportedGraphError

SELECTORS = {"TopK", "NonZero", "NonMaxSuppression"}


def selecting_nodes(nodes: list[Node]) -> list[Node]:
    """Return the final TopK or suppression and all that follows. A DETR's query choice stays."""
    ending = after_last_layer(nodes)
    selectors = outputs_of(node for node in ending if node.operator in SELECTORS)
    names = {*selectors, *outputs_of(downstream(ending, selectors))}
    return [node for node in ending if names.intersection(node.outputs)]


def tensors_at_cut(nodes: list[Node]) -> list[str]:
    """Name what the selection reads from the rest of the graph."""
    selecting = selecting_nodes(nodes)
    computed = set(outputs_of(nodes)) - set(outputs_of(selecting))
    return list(dict.fromkeys(n for node in selecting for n in node.inputs if n in computed))


def boxes_and_scores(nodes: list[Node], shapes: Shapes) -> tuple[str, str]:
    """Name the (..., N, 4) boxes that the selection gathers, and the scores that it ranks."""
    selecting = selecting_nodes(nodes)
    gathered = [node.inputs[0] for node in selecting if node.operator.startswith("Gather")]
    rankings = [node.inputs[0] for node in selecting if node.operator in SELECTORS]
    ranked = set(outputs_of(upstream(nodes, rankings[:1])))
    sigmoids = outputs_of(node for node in after_last_layer(nodes) if node.operator == "Sigmoid")
    # An oriented head may also take its angle through a sigmoid.
    cosines = [node for node in upstream(nodes, rankings[:1]) if node.operator == "Cos"]
    turning = upstream(nodes, [node.inputs[0] for node in cosines])
    ranked.difference_update(set(outputs_of(turning)).intersection(sigmoids))
    # With four classes the scores have the shape of boxes, but only they are ranked.
    for boxes in sorted(gathered, key=lambda name: name in ranked):
        if len(shape := shapes.get(boxes, ())) < 2 or shape[-1] != 4:
            continue
        for scores in sigmoids:
            if scores in ranked and shape[-2] in shapes.get(scores, ()):
                return boxes, scores
    raise UnsupportedGraphError("its boxes and scores cannot be found before it selects among them")


def angles(nodes: list[Node], shapes: Shapes, boxes: str, scores: str) -> str:
    """Name the (..., N, 1) angles that the selection gathers along with oriented boxes."""
    for node in selecting_nodes(nodes):
        name = node.inputs[0]
        is_column = shapes.get(name) == (*shapes[boxes][:-1], 1)
        # With one class, the scores have that shape too.
        if node.operator.startswith("Gather") and is_column and name != scores:
            return name
    raise UnsupportedGraphError("its angles cannot be found before it selects among its boxes")

"""The weights by which a neck mixes its levels."""

from collections import defaultdict
from pathlib import Path

import cv2
import torch

from backends.common.tiles import padded
from backends.runtimes.eager import as_input
from studio.common.progress import Progress, quietly, tracked
from studio.explain.canvas import Canvas, Heatmap
from studio.explain.sources import at_map_scale, explainable, picture_for, whole_grid
from studio.workspace.models import Model

MAX_SIDE = 1024


def fusion_weights(
    model: Model, path: Path, progress: Progress = quietly
) -> tuple[dict[str, float], dict[str, Heatmap]]:
    """Return SAFPN's four learned numbers, and AWF's weights as maps over the image."""
    model = at_map_scale(model, path)
    grid = whole_grid(model, path)
    if (detector := explainable(model)) is None:
        return {}, {}
    picture = picture_for(model, path)
    canvases: dict[str, Canvas] = defaultdict(lambda: Canvas(picture.size, MAX_SIDE))
    for tile in tracked(grid, f"Explaining {model.name}", progress):
        window = tile.window
        batch = padded([picture.read(window)], model.card)
        with detector.lock, torch.no_grad():
            learned = detector.network.fusion_weights(as_input(batch, detector.network))
            weights = {name: value.cpu().numpy() for name, value in learned.items()}
        if not any(value.ndim for value in weights.values()):
            return {name: float(value) for name, value in weights.items()}, {}
        for name, value in weights.items():
            enlarged = cv2.resize(value, batch.shape[2:0:-1])[: window.height, : window.width]
            view, shares = canvases[name].place(enlarged.astype("float32"), window)
            view[:] = shares
    return {}, {
        name: Heatmap(each.heat, each.window[:4], f"{name}, {each.heat.mean():.0%} on average")
        for name, each in canvases.items()
    }

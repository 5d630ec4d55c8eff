"""Heatmaps for a whole image, a class or one object, from the tiles that the model really sees."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch

from backends.card import Card
from backends.common.detections import above, rows_of
from backends.common.errors import NadirError
from backends.common.tiles import padded
from backends.detector import Explainable
from backends.runtimes.eager import as_input
from studio.common.progress import Progress, quietly, tracked
from studio.common.words import counted
from studio.datasets.dataset import normalise_class_name
from studio.explain.gradcam import Heat, class_heat, object_heat
from studio.inference.grid import OVERLAP, tile_grid
from studio.inference.predict import detector_of, predict_file
from studio.media.picture import Picture, open_picture
from studio.media.window import Window
from studio.workspace.models import Model

MAX_TILES = 200
MAX_SIDE = 4096
"""Of a whole image's heatmap."""


@dataclass(frozen=True)
class Heatmap:
    heat: Heat
    """From 0 to 1, at any resolution."""
    frame: tuple[int, ...]
    """The part of the image that it covers, as xyxy."""
    caption: str

    def at_image_size(self, size: tuple[int, int]) -> Heat:
        left, top, right, bottom = self.frame
        full = np.zeros(size[::-1], dtype=np.float32)
        full[top:bottom, left:right] = cv2.resize(self.heat, (right - left, bottom - top))
        return full


def explainable(model: Model) -> Explainable:
    detector = detector_of(model, "torch") if model.kind != "onnx" else None
    if not isinstance(detector, Explainable):
        raise NadirError(f"{model.name} has no gradients to follow; explain its PyTorch original.")
    return detector


def class_ids(card: Card, names: Sequence[str]) -> list[int]:
    wanted = set(map(normalise_class_name, names))
    return [i for i, name in enumerate(card.classes) if normalise_class_name(name) in wanted]


def explain_image(
    model: Model, path: Path, names: Sequence[str] = (), progress: Progress = quietly
) -> Heatmap:
    """What the model's detections rest on: those of the named classes, or all."""
    card, detector, picture = model.card, explainable(model), open_picture(path)
    classes = class_ids(card, names) if names else list(range(len(card.classes)))
    if not classes:
        raise NadirError(f"{model.name} has no class {names[0]}; it has {', '.join(card.classes)}.")
    if len(grid := tile_grid(picture.size, card)) > MAX_TILES:
        raise NadirError(f"{path.name} is too large to explain whole; explain one object of it.")
    shown = [
        row
        for row in rows_of(above(predict_file(model, path), card.threshold))
        if row[2] in classes
    ]
    centres = np.array([[(b[0] + b[2]) / 2, (b[1] + b[3]) / 2] for b, _, _ in shown]).reshape(-1, 2)
    whole = Window.whole(picture.size, MAX_SIDE)
    total, coverage = np.zeros((2, whole.height, whole.width), dtype=np.float32)
    for tile in tracked(grid, f"Explaining {model.name}", progress):
        window = tile.window
        left, top, right, bottom = (
            np.multiply(window[:4], np.tile(whole.zoom, 2)).round().astype(int)
        )
        fade = np.outer(_fade(bottom - top), _fade(right - left))
        coverage[top:bottom, left:right] += fade
        # Each map is scaled to 0-1, so an empty tile's would glow as much as a full one's.
        if ((centres >= window[:2]) & (centres < window[2:4])).all(1).any():
            heat = class_heat(detector, picture.read(window), classes, card.threshold)
            total[top:bottom, left:right] += fade * cv2.resize(heat, fade.shape[::-1])
    heat = total / coverage.clip(1e-6)
    which = f" of {names[0]}" if names else ""
    caption = f"Grad-CAM++ for {counted(len(shown), 'detection')}{which}"
    return Heatmap(heat / (heat.max() or 1), (0, 0, *picture.size), caption)


def _fade(length: int) -> Heat:
    """Weights that fall off toward both ends, so that tiles blend without a seam."""
    steps = np.arange(1, length + 1, dtype=np.float32)
    return np.minimum(np.minimum(steps, steps[::-1]) / OVERLAP, 1)


def explain_object(
    model: Model, path: Path, xyxy: Sequence[float], names: Sequence[str] = ()
) -> Heatmap:
    """What the model sees at one box, also where it reported nothing."""
    card, detector, picture = model.card, explainable(model), open_picture(path)
    window = _window_for(picture, card, xyxy)
    inside = (np.subtract(xyxy, np.tile(window[:2], 2)) * np.tile(window.zoom, 2)).tolist()
    classes = class_ids(card, names) or list(range(len(card.classes)))
    heat, class_id, score = object_heat(detector, picture.read(window), inside, classes)
    fate = "" if score >= card.threshold else f", under its threshold of {card.threshold:.2f}"
    caption = f"Per-pixel Grad-CAM++ for {card.classes[class_id]} at {score:.2f}{fate}"
    return Heatmap(heat, window[:4], caption)


def _window_for(picture: Picture, card: Card, xyxy: Sequence[float]) -> Window:
    """The tile that answers for a box, or the whole image if the box does not fit in that."""
    box = np.clip(xyxy, 0, np.tile(picture.size, 2))
    centre = (box[:2] + box[2:]) / 2
    tiles = tile_grid(picture.size, card)
    window = next(t.window for t in tiles if (centre < t.share[2:]).all())
    inside = np.minimum(box[2:], window[2:4]) - np.maximum(box[:2], window[:2])
    fits = inside.prod() >= 0.6 * (box[2:] - box[:2]).prod()
    return window if fits else Window.whole(picture.size, card.tile)


def fusion_weights(model: Model, path: Path) -> tuple[dict[str, float], dict[str, Heatmap]]:
    """SAFPN's four learned numbers, and AWF's weights as maps over the image."""
    card, detector, picture = model.card, explainable(model), open_picture(path)
    numbers, maps, whole = {}, dict[str, Heat](), Window.whole(picture.size, MAX_SIDE // 4)
    if len(grid := tile_grid(picture.size, card)) > MAX_TILES:
        raise NadirError(f"{path.name} is too large to explain whole; explain one object of it.")
    for window in (tile.window for tile in grid):
        batch = padded([picture.read(window)], card)
        with detector.lock, torch.no_grad():
            weights = detector.network.fusion_weights(as_input(batch, detector.network))
        numbers = {name: float(value) for name, value in weights.items() if not value.ndim}
        if len(numbers) == len(weights):
            break
        left, top, right, bottom = (
            np.multiply(window[:4], np.tile(whole.zoom, 2)).round().astype(int)
        )
        for name, value in weights.items():
            tile = cv2.resize(value.cpu().numpy(), batch.shape[2:0:-1])[
                : window.height, : window.width
            ]
            canvas = maps.setdefault(name, np.zeros((whole.height, whole.width), dtype=np.float32))
            canvas[top:bottom, left:right] = cv2.resize(tile, (right - left, bottom - top))
    frame = (0, 0, *picture.size)
    return numbers, {
        n: Heatmap(m, frame, f"{n}, {m.mean():.0%} on average") for n, m in maps.items()
    }

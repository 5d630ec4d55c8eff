"""Heatmaps for a whole image or a class, from the tiles that the model really sees."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from backends.card import Card
from backends.common.box_ops import xyxy_coverage
from backends.detector import Explainable
from studio.common.progress import Progress, quietly, tracked
from studio.common.words import counted
from studio.explain.candidates import on_screen
from studio.explain.canvas import (
    CLASS,
    Canvas,
    Heat,
    Heatmap,
    Rows,
    normalised,
    to_window,
)
from studio.explain.eigencam import FITTED_TILES, EigenCam
from studio.explain.gradcam import tile_pass
from studio.explain.objects import explain_object
from studio.explain.settings import DEFAULTS, Settings
from studio.explain.sources import (
    answers_for,
    at_map_scale,
    known_class_ids,
    picture_for,
    whole_grid,
    with_gradients,
)
from studio.inference.grid import Tile
from studio.inference.predict import predict_file
from studio.media.picture import Picture
from studio.media.window import Window
from studio.workspace.models import Model

__all__ = ["explain_image", "explain_object"]

MAX_SIDE = 4096
"""Of a whole image's heatmap."""


def explain_image(
    model: Model,
    path: Path,
    names: Sequence[str] = (),
    progress: Progress = quietly,
    settings: Settings = DEFAULTS,
) -> Heatmap:
    """Map what the model's detections rest on: those of the named classes, or all."""
    classes = known_class_ids(model.card, names)
    model = at_map_scale(model, path)
    grid = whole_grid(model, path)
    detector = with_gradients(model)
    threshold = settings.threshold(model.card.threshold)
    found = on_screen(predict_file(model, path), model.card, settings)
    shown = found[np.isin(found[:, CLASS], classes)]
    picture = picture_for(model, path)
    canvas = Canvas(picture.size, MAX_SIDE)
    targets: dict[Window, Rows] = {}
    image = TiledImage(detector, model.card, picture, grid, settings, progress)
    maps = image.eigen_maps if settings.method == "eigencam" else image.gradient_maps
    for window, heat, explained in maps(shown):
        view, placed = canvas.place(heat, window)
        np.maximum(view, placed, out=view)
        targets[window] = np.vstack([targets.get(window, explained[:0]), explained])
    which = f" of {names[0]}" if names else ""
    traced = sum(map(len, targets.values()))
    some = f"{traced:,} of " if traced < len(shown) else ""
    subject = f"for {some}{counted(len(shown), 'detection')}{which} from {threshold:.2f}"
    if settings.method == "eigencam":
        subject = "(the same for any class or confidence)"
    caption = f"{settings.title} {subject}"
    return Heatmap(normalised(canvas.heat), canvas.window[:4], caption, targets)


@dataclass(frozen=True)
class TiledImage:
    """An image as one model sees it. Its methods yield windows, their maps and their detections."""

    detector: Explainable
    card: Card
    picture: Picture
    grid: list[Tile]
    settings: Settings
    progress: Progress

    def gradient_maps(self, shown: Rows) -> Iterator[tuple[Window, Heat, Rows]]:
        """Explain each detection once: in its tile, or else in the whole-image pass."""
        pending = np.ones(len(shown), dtype=bool)
        steps = [(tile.window, answers_for(tile, shown)) for tile in self.grid]
        if len(self.grid) > 1:
            steps.append((Window.whole(self.picture.size, self.card.tile), pending))
        # On a seam, or cut by a tile's edge, a detection may have come from the next tile.
        for tile in self.grid:
            steps.append(
                (tile.window, xyxy_coverage(shown[:, :4], np.array(tile.window[:4])) > 0.5)
            )
        for window, own in tracked(steps, f"Explaining {self.card.name}", self.progress):
            asked = np.flatnonzero(own & pending)
            if not len(asked):
                continue
            with tile_pass(self.detector, self.picture.read(window), self.settings.depth) as seen:
                sources = seen.candidates.sources_of(to_window(shown[asked], window))
                if not (matches := [match for match in sources if match]):
                    continue
                heat = seen.heat(matches, self.settings.method)
            explained = asked[[match is not None for match in sources]]
            pending[explained] = False
            yield window, heat, shown[explained]

    def eigen_maps(self, shown: Rows) -> Iterator[tuple[Window, Heat, Rows]]:
        depth = self.settings.depth
        spread = np.unique(np.linspace(0, len(self.grid) - 1, FITTED_TILES).round().astype(int))
        fitted = [self.picture.read(self.grid[i].window) for i in spread]
        eigen = EigenCam(self.detector, fitted, depth)
        for tile in tracked(self.grid, f"Explaining {self.card.name}", self.progress):
            with tile_pass(self.detector, self.picture.read(tile.window), depth) as seen:
                heat = eigen.heat(seen)
            yield tile.window, heat, shown[answers_for(tile, shown)]

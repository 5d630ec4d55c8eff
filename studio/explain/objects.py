"""The heatmap of one object, also a missed one, from the tile in which the model saw it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import supervision as sv

from backends.common.box_ops import xyxy_area, xyxy_coverage, xyxy_intersection
from backends.common.detections import transformed
from backends.common.errors import NadirError
from backends.detector import Explainable
from studio.common.progress import Progress, quietly
from studio.explain.candidates import Match, TileCandidates, as_rows, on_screen
from studio.explain.canvas import (
    CLASS,
    Heat,
    Heatmap,
    Rows,
    inside,
    normalised,
    row_of,
    to_image,
    to_window,
)
from studio.explain.diagnosis import Sighting, best_detection, diagnose
from studio.explain.drise import drise_heat, window_around
from studio.explain.eigencam import EigenCam
from studio.explain.gradcam import tile_pass
from studio.explain.settings import DEFAULTS, Settings
from studio.explain.sources import (
    MAX_TILES,
    answers_for,
    at_map_scale,
    class_ids,
    explainable,
    picture_for,
    tiles_for,
)
from studio.inference.grid import Tile
from studio.inference.predict import detector_of, predict_file
from studio.inference.tiling import SCORING_THRESHOLD
from studio.media.images import image_size
from studio.media.picture import Picture
from studio.media.window import Window
from studio.workspace.models import Model

IN_TILE = 0.6
"""An object with less than this share of it in its tile is explained in the whole-image pass."""


class Look(NamedTuple):
    """One window's answer for an object."""

    window: Window
    candidates: TileCandidates
    match: Match | None
    heat: Heat | None

    @property
    def row(self) -> Rows | None:
        """The matched candidate as a detection, in the image's pixels."""
        if not (match := self.match):
            return None
        outline = self.candidates.outlines[match.candidate]
        return to_image(row_of(outline, match.score, match.class_id), self.window)


def explain_object(
    model: Model,
    path: Path,
    outline: Sequence[float],
    names: Sequence[str] = (),
    progress: Progress = quietly,
    settings: Settings = DEFAULTS,
) -> Heatmap:
    """Map what the model sees at one box, also where it reported nothing, and say it in words.

    The `outline` is xyxy, or the x and y of four corners.
    """
    box = _within(outline, path)
    model = at_map_scale(model, path)
    card = model.card
    classes = class_ids(card, names) or class_ids(card, ())
    threshold = settings.threshold(card.threshold)
    picture = picture_for(model, path)
    grid = tiles_for(model, picture.size)
    tile = next(tile.window for tile in grid if answers_for(tile, box))
    # A survey's detections take minutes, and only those of this tile matter here.
    few = len(grid) <= MAX_TILES
    detections = predict_file(model, path) if few else _detections(model, picture, tile)
    found = as_rows(detections)
    shown = on_screen(detections, card, settings)
    reported = best_detection(shown, box, classes, threshold)
    if reported is None:
        reported = best_detection(found, box, classes, threshold)
    look_in = partial(_look, model, explainable(model), picture, settings, box, classes)
    windows = _windows_for(box, tile, grid, Window.whole(picture.size, card.tile))
    looks = (look_in(window, reported) for window in windows if reported is not None)
    look = next((each for each in looks if each.match), None) or look_in(windows[0], None)
    scores = look.candidates.scores[look.match.candidate] if look.match else [0] * len(card.classes)
    cut = bool(xyxy_coverage(box, np.array(tile[:4])) < 0.999)
    sighting = Sighting(box, classes, found, shown, look.row, np.array(scores), cut, model.thorough)
    heatmap = _object_map(model, picture, look, settings, progress)
    unknown = "" if class_ids(card, names) else f"It has no class {names[0]}. "
    return replace(heatmap, diagnosis=unknown + diagnose(sighting, card, threshold))


def _within(outline: Sequence[float], path: Path) -> Rows:
    """Make a row of a box with its hull cut to the image, or refuse one that lies outside it."""
    width, height = image_size(path)
    box = row_of(np.reshape(outline, (4, 2) if len(outline) == 8 else 4))
    box[:4] = xyxy_intersection(box, np.array([0, 0, width, height]))
    if not xyxy_area(box):
        raise NadirError(
            f"The box covers nothing of {path.name}, which is {width}×{height} pixels."
        )
    return box


def _windows_for(box: Rows, own: Window, grid: list[Tile], overview: Window) -> list[Window]:
    """List the windows in which the model may have seen a box, likeliest first."""
    windows = dict.fromkeys([own, *(tile.window for tile in grid)])
    holding = [window for window in windows if xyxy_coverage(box, np.array(window[:4])) >= IN_TILE]
    return [*holding, overview] if len(grid) > 1 else holding


def _detections(model: Model, picture: Picture, window: Window) -> sv.Detections:
    [found] = detector_of(model).detect([picture.read(window)], SCORING_THRESHOLD)
    return transformed(found, np.reciprocal(window.zoom), window[:2])


def _look(
    model: Model,
    detector: Explainable | None,
    picture: Picture,
    settings: Settings,
    box: Rows,
    classes: list[int],
    window: Window,
    reported: Rows | None,
) -> Look:
    """Find in one window the candidate behind a detection, or else the best one for the box."""

    def matched(candidates: TileCandidates) -> Match | None:
        if reported is None:
            return candidates.best_for(to_window(box, window), classes)
        return candidates.sources_of(to_window(reported[None], window))[0]

    pixels = picture.read(window)
    if detector is None:
        [found] = detector_of(model).detect([pixels], SCORING_THRESHOLD)
        candidates = TileCandidates.of(found, len(model.card.classes))
        return Look(window, candidates, matched(candidates), None)
    eigen = EigenCam(detector, [pixels], settings.depth) if settings.method == "eigencam" else None
    with tile_pass(detector, pixels, settings.depth) as seen:
        match = matched(seen.candidates)
        if eigen:
            return Look(window, seen.candidates, match, eigen.heat(seen))
        heat = seen.heat([match], settings.method) if match else seen.joined([])
        return Look(window, seen.candidates, match, heat)


def _object_map(
    model: Model, picture: Picture, look: Look, settings: Settings, progress: Progress
) -> Heatmap:
    window = look.window
    if (row := look.row) is None:
        blank = np.zeros((window.height, window.width), np.float32)
        blank, window = inside(blank, window, picture.size)
        return Heatmap(blank, window[:4], "No candidate to explain")
    name = model.card.classes[int(row[CLASS])]
    if (heat := look.heat) is None:
        window = window_around(row[:4], look.window)
        target = to_window(row, window)
        heat = drise_heat(detector_of(model), picture.read(window), target, progress)
        caption = f"D-RISE for {name}, since the model has no gradients"
    elif settings.method == "eigencam":
        caption = f"{settings.title} (the same for any object)"
    else:
        caption = f"{settings.title} for {name}"
    heat, window = inside(heat, window, picture.size)
    return Heatmap(normalised(heat), window[:4], caption, {look.window: row[None]})

"""What every heatmap starts from: the model's gradients, its classes and the image's tiles."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from backends.card import Card
from backends.common.box_ops import xyxy_centres
from backends.common.errors import NadirError
from backends.detector import Explainable, Pixels
from studio.common.scales import ChosenScale
from studio.datasets.dataset import Sample, normalise_class_name
from studio.explain.canvas import Rows, resampled
from studio.inference.grid import Tile, tile_grid
from studio.inference.predict import detector_of, known_scale, scale_of
from studio.inference.probe import probe
from studio.inference.tiling import Passes
from studio.inference.whole_image import framing_for, letterboxed
from studio.media.images import LARGE_PIXELS, image_size
from studio.media.picture import Picture, open_picture
from studio.media.window import Window
from studio.workspace.models import Model

MAX_TILES = 200


class NoGradients(NadirError):
    """The model detects, but only D-RISE can explain it."""


def with_gradients(model: Model) -> Explainable:
    """Return the model in PyTorch, or say why it has no gradients to follow."""
    remedy = "Explain one object at a time."
    # These kinds run one way only, and asking for PyTorch would load a second copy.
    runtime = "auto" if model.kind in ("huggingface", "plugin") else "torch"
    try:
        detector = detector_of(model, runtime)
    except NadirError as error:
        if model.kind != "onnx":
            raise
        raise NoGradients(f"{error} {remedy}") from error
    if not isinstance(detector, Explainable):
        raise NoGradients(f"{model.name} has no gradients to follow. {remedy}")
    return detector


def explainable(model: Model) -> Explainable | None:
    try:
        return with_gradients(model)
    except NoGradients:
        return None


def class_ids(card: Card, names: Sequence[str]) -> list[int]:
    """Return the classes that have any of these names, or all classes if none is given."""
    wanted = set(map(normalise_class_name, names))
    known = enumerate(map(normalise_class_name, card.classes))
    return [i for i, name in known if name in wanted or not wanted]


def known_class_ids(card: Card, names: Sequence[str]) -> list[int]:
    if not (classes := class_ids(card, names)):
        raise NadirError(f"{card.name} has no class {names[0]}; it has {', '.join(card.classes)}.")
    return classes


def scale_for_map(model: Model, path: Path) -> ChosenScale:
    """Return the scale at which the model detects in an image."""
    if math.prod(image_size(path)) <= LARGE_PIXELS:
        return scale_of(model, path)
    # `scale_of` would go on to detect in all of a survey, which takes minutes.
    known = known_scale(model, Sample(path.name, path))
    return known or probe(Passes(detector_of(model), open_picture(path), model.card))


def at_map_scale(model: Model, path: Path) -> Model:
    """Fix the model at the image's scale, so that its card gives the tiles that it detects in."""
    return model.scaled(scale_for_map(model, path).value) if model.chooses_scale else model


def tiles_for(model: Model, size: tuple[int, int]) -> list[Tile]:
    """Return the inputs that the model makes of an image. A letterbox reaches past its edges."""
    if not model.whole_image:
        return tile_grid(size, model.card)
    framing = framing_for(detector_of(model), size, model.card)
    zoom = np.divide(framing.content, size)
    start = -(np.subtract(framing.frame, framing.content) // 2) / zoom
    left, top, right, bottom = map(round, np.r_[start, start + framing.frame / zoom].tolist())
    window = Window(left, top, right, bottom, *framing.frame)
    return [Tile(window, (-np.inf, -np.inf, np.inf, np.inf))]


class Letterbox:
    """A picture as a model sees it without tiles: resized, and centred on grey."""

    def __init__(self, model: Model, picture: Picture):
        self.size = picture.size
        framing = framing_for(detector_of(model), self.size, model.card)
        self.frame = letterboxed(picture, framing)
        self.window = tiles_for(model, self.size)[0].window

    def read(self, window: Window) -> Pixels:
        return self.frame if window == self.window else resampled(self.frame, self.window, window)

    def has_data(self, window: Window) -> bool:
        return True


def picture_for(model: Model, path: Path) -> Picture:
    """Open an image so that the windows of `tiles_for` give the model's very inputs."""
    picture = open_picture(path)
    return Letterbox(model, picture) if model.whole_image else picture


def whole_grid(model: Model, path: Path) -> list[Tile]:
    """Return an image's tiles, or refuse it from its header alone if they are too many."""
    grid = tiles_for(model, image_size(path))
    if len(grid) > MAX_TILES:
        raise NadirError(
            f"{path.name} has {len(grid):,} tiles, and a heatmap of a whole image may have "
            f"{MAX_TILES}; explain one object of it, or choose a smaller scale."
        )
    return grid


def answers_for(tile: Tile, boxes: Rows) -> NDArray[np.bool_]:
    """Tell which boxes have their centre nearer to this tile than to any other."""
    centres = xyxy_centres(boxes)
    return np.asarray(((centres >= tile.share[:2]) & (centres < tile.share[2:])).all(-1))

"""The papers' training inputs: whole images or tiles shrunk to one size, in mosaics and mixes."""

from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

from backends.common.box_ops import Array, move_points
from backends.common.xywhr import corners_to_xywhr, trimmed, xywhr_to_corners
from backends.detector import GREY
from studio.media.picture import Photo
from studio.media.window import Window
from studio.training.augment import Example, clip_to_frame, flip_and_jitter, warp
from studio.training.image_cache import ImageCache
from studio.training.recipe import Recipe

MIXUP_ALPHA = 0.5


class Letterbox:
    def __init__(self, images: ImageCache, recipe: Recipe):
        self.images = images
        self.recipe = recipe
        self.views = [(i, window) for i in range(len(images)) for window in self._windows(i)]

    def __len__(self) -> int:
        return len(self.views)

    def _windows(self, image: int) -> list[Window]:
        """List the whole image, or its tiles that hold an object."""
        size = self.images.samples[image].size
        tile = self.recipe.source_tile
        if not tile:
            return [Window.scaled(0, 0, *size, self.recipe.size / max(size))]
        step = tile - self.recipe.source_overlap
        xyxy = self.images.objects[image].xyxy
        xs, ys = ([*range(0, side - tile, step), max(side - tile, 0)] for side in size)
        frames = [
            (x, y, min(x + tile, size[0]), min(y + tile, size[1])) for y, x in product(ys, xs)
        ]
        zoom = self.recipe.size / tile
        return [
            Window.scaled(*frame, zoom) for frame in frames if clip_to_frame(xyxy, frame)[1].any()
        ]

    def sizes(self) -> NDArray[np.float64]:
        """Return the widths and heights of the objects, as the network will see them."""
        boxes = np.concatenate([self._boxes(*view)[0] for view in self.views])
        return boxes[:, 2:] - boxes[:, :2]

    def _boxes(self, image: int, window: Window) -> tuple[Array, Array, Array]:
        """Return the boxes, classes and corners of a window's objects, in its own pixels."""
        objects = self.images.objects[image]
        xyxy, keep = clip_to_frame(objects.xyxy, window[:4])
        placed = (xyxy[keep] - np.tile(window[:2], 2)) * np.tile(window.zoom, 2)
        corners = objects.corners[keep].reshape(-1, 4, 2)
        # In a mosaic, the part of a box that its tile cuts off would lie on the next image.
        corners = xywhr_to_corners(trimmed(corners_to_xywhr(corners), np.array(window[:4])))
        return placed, objects.class_id[keep], (corners - window[:2]) * window.zoom

    def draw(self, random: np.random.Generator, progress: float) -> Example:
        example = self._scene(random, progress)
        if random.random() < self.recipe.mixup:
            other = self._scene(random, progress)
            share = random.beta(MIXUP_ALPHA, MIXUP_ALPHA)
            pixels = cv2.addWeighted(example.pixels, share, other.pixels, 1 - share, 0)
            example = _joined(np.asarray(pixels), [example, other])
        return flip_and_jitter(example, self.recipe, random)

    def _scene(self, random: np.random.Generator, progress: float) -> Example:
        recipe = self.recipe
        mosaic = progress < recipe.mosaic_share and random.random() < recipe.mosaic
        source = self._mosaic(random) if mosaic else self._view(random)
        centre = np.array(source.pixels.shape[1::-1]) / 2
        # Drawn even when unused, since a seed's later draws must not change.
        mosaic_shift = random.uniform(-0.5, 0.5, 2) * recipe.size
        if mosaic:
            centre += mosaic_shift
        angle = random.uniform(-recipe.degrees, recipe.degrees)
        zoom = random.uniform(recipe.min_zoom, recipe.max_zoom)
        matrix = np.asarray(cv2.getRotationMatrix2D(centre.tolist(), angle, zoom), dtype=np.float64)
        matrix[:, 2] += recipe.size * (0.5 + random.uniform(-1, 1, 2) * recipe.translate) - centre
        return warp(source, matrix, recipe.size, min_visible=recipe.min_visible)

    def _view(self, random: np.random.Generator) -> Example:
        image, window = self.views[random.integers(len(self.views))]
        return Example(Photo(self.images[image].pixels).read(window), *self._boxes(image, window))

    def _mosaic(self, random: np.random.Generator) -> Example:
        """Join four views at the centre of a canvas twice the size."""
        size = self.recipe.size
        parts = []
        canvas = np.full((2 * size, 2 * size, 3), GREY, dtype=np.uint8)
        for before_x, before_y in product((1, 0), repeat=2):
            view = self._view(random)
            height, width = view.pixels.shape[:2]
            x = size - before_x * width
            y = size - before_y * height
            canvas[y : y + height, x : x + width] = view.pixels
            xyxy, corners = (move_points(p, offset=(x, y)) for p in (view.xyxy, view.outlines))
            parts.append(view._replace(xyxy=xyxy, corners=corners))
        return _joined(canvas, parts)


def _joined(pixels: NDArray[np.uint8], parts: list[Example]) -> Example:
    xyxy = np.concatenate([part.xyxy for part in parts])
    class_id = np.concatenate([part.class_id for part in parts])
    return Example(pixels, xyxy, class_id, np.concatenate([part.outlines for part in parts]))

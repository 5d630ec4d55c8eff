"""Training inputs cut at about the recipe's scale, mostly around objects."""

import numpy as np
from numpy.typing import NDArray

from backends.common.box_ops import Array, xyxy_centres, xyxy_sides
from studio.training.augment import Example, flip_and_jitter, random_turn, warp
from studio.training.image_cache import ImageCache
from studio.training.paste import FEATHER, free_frame, pasted
from studio.training.recipe import Recipe

MAX_SHIFT = 0.4
FITTED_SHARE = (0.5, 1.0)
"""How much of a crop's side an object that is longer than it is shrunk to."""
PASTED_OBJECTS = 0.6
"""The other pastes hold no object, so that a seam is no sign of one."""
PASTED_REJECTED = 0.3


class Crops:
    def __init__(self, images: ImageCache, recipe: Recipe):
        self.images = images
        self.recipe = recipe
        self.scale = recipe.scale or 1.0
        self.xyxy = np.concatenate([each.xyxy for each in images.objects])
        self.image_of = np.repeat(np.arange(len(images)), [len(each) for each in images.objects])
        class_id = np.concatenate([each.class_id for each in images.objects])
        self.cumulative_weight = np.cumsum(np.bincount(class_id)[class_id] ** -recipe.balance)

    def __len__(self) -> int:
        return len(self.images)

    def sizes(self) -> NDArray[np.float64]:
        """Return the widths and heights of the objects, as the network will see them."""
        return self.scale * (self.xyxy[:, 2:] - self.xyxy[:, :2])

    def draw(self, random: np.random.Generator, progress: float) -> Example:
        size = self.recipe.size
        image, centre, zoom = self._place(self._zoom(random), random)
        side = size / zoom
        source = self.images[image]
        slack = np.array(source.pixels.shape[1::-1]) - side
        corner = (centre - side / 2).clip(np.minimum(slack, 0), np.maximum(slack, 0))
        matrix = zoom * np.column_stack([np.eye(2), -corner])
        if turn := random_turn(self.recipe, random):
            matrix = _turned(matrix, turn, size / 2)
        crop = warp(source, matrix, size, tight=True, min_visible=self.recipe.min_visible)
        for _ in range(self.recipe.paste):
            crop = self._paste_into(crop, random)
        return flip_and_jitter(crop, self.recipe, random)

    def _zoom(self, random: np.random.Generator) -> float:
        limits = np.log([self.recipe.min_zoom, self.recipe.max_zoom])
        return float(self.scale * np.exp(random.uniform(*limits)))

    def _choose_object(self, random: np.random.Generator) -> int:
        weight = random.random() * self.cumulative_weight[-1]
        return int(self.cumulative_weight.searchsorted(weight))

    def _paste_into(self, crop: Example, random: np.random.Generator) -> Example:
        source, box = self._donor(random)
        turn = random_turn(self.recipe, random)
        matrix = _turned(self._zoom(random) * np.eye(2, 3), turn, 0)
        half_sides = np.linalg.norm(xyxy_sides(box) * matrix[:, :2], axis=1) / 2 + FEATHER
        frame = free_frame(crop.xyxy, half_sides, self.recipe.size, random)
        if frame is None:
            return crop
        matrix[:, 2] = xyxy_centres(frame) - matrix[:, :2] @ xyxy_centres(box)
        return pasted(crop, warp(source, matrix, self.recipe.size, tight=True), frame)

    def _donor(self, random: np.random.Generator) -> tuple[Example, Array]:
        """Choose something to paste, as an image and a box in it."""
        kind = random.random()
        chosen = self._choose_object(random)
        box = self.xyxy[chosen]
        if kind < PASTED_OBJECTS:
            return self.images[int(self.image_of[chosen])], box
        if kind < PASTED_OBJECTS + PASTED_REJECTED and (rejected := self.images.rejected):
            pixels = rejected[random.integers(len(rejected))]
            empty = Example(pixels, np.empty((0, 4)), np.empty(0, np.int64))
            return empty, np.array([0, 0, *pixels.shape[1::-1]])
        source = self.images[int(random.integers(len(self.images)))]
        centre = random.random(2) * source.pixels.shape[1::-1]
        return source, box + np.tile(centre - xyxy_centres(box), 2)

    def _place(self, zoom: float, random: np.random.Generator) -> tuple[int, Array, float]:
        """Choose an image and the crop's centre in it, and zoom out if its object would not fit.

        Detection sees such an object whole in its pass over the shrunk image.
        """
        if random.random() >= 1 - self.recipe.background:
            image = int(random.integers(len(self.images)))
            return image, random.random(2) * self.images.samples[image].size, zoom
        chosen = self._choose_object(random)
        fitting = self.recipe.size / xyxy_sides(self.xyxy[chosen]).max()
        if zoom > fitting:
            zoom = fitting * random.uniform(*FITTED_SHARE)
        shift = random.uniform(-MAX_SHIFT, MAX_SHIFT, 2) * (self.recipe.size / zoom)
        return int(self.image_of[chosen]), xyxy_centres(self.xyxy[chosen]) + shift, zoom


def _turned(matrix: NDArray[np.float64], turn: float, middle: float) -> NDArray[np.float64]:
    """Follow an affine map by a turn about the crop's middle."""
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    shift = np.array([[0, 0, middle], [0, 0, middle]])
    return rotation @ (matrix - shift) + shift

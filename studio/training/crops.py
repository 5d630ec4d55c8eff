"""Training inputs cut at about the recipe's scale, mostly around objects."""

import numpy as np
from numpy.typing import NDArray

from studio.training.augment import Example, flip_and_jitter, warp
from studio.training.image_cache import ImageCache
from studio.training.recipe import Recipe

AROUND_OBJECT = 0.9
MAX_SHIFT = 0.4


class Crops:
    def __init__(self, images: ImageCache, recipe: Recipe):
        self.images = images
        self.recipe = recipe
        self.scale = recipe.scale or 1.0
        self.xyxy = np.concatenate([each.xyxy for each in images.objects])
        self.image_of = np.repeat(np.arange(len(images)), [len(each) for each in images.objects])
        class_id = np.concatenate([each.class_id for each in images.objects])
        # Rare classes are drawn more often, though not as often as common ones.
        self.cumulative_weight = np.cumsum(np.bincount(class_id)[class_id] ** -0.5)

    def __len__(self) -> int:
        return len(self.images)

    def sizes(self) -> NDArray[np.float64]:
        """Return the widths and heights of the objects, as the network will see them."""
        return self.scale * (self.xyxy[:, 2:] - self.xyxy[:, :2])

    def draw(self, random: np.random.Generator, progress: float) -> Example:
        size = self.recipe.size
        zoom = np.exp(random.uniform(*np.log([self.recipe.min_zoom, self.recipe.max_zoom])))
        zoom *= self.scale
        side = size / zoom
        source, centre = self._place(side, random)
        slack = np.array(source.pixels.shape[1::-1]) - side
        corner = (centre - side / 2).clip(np.minimum(slack, 0), np.maximum(slack, 0))
        matrix = zoom * np.column_stack([np.eye(2), -corner])
        return flip_and_jitter(warp(source, matrix, size), self.recipe, random)

    def _place(
        self, side: float, random: np.random.Generator
    ) -> tuple[Example, NDArray[np.float64]]:
        if random.random() >= AROUND_OBJECT:
            source = self.images[int(random.integers(len(self.images)))]
            return source, random.random(2) * source.pixels.shape[1::-1]
        chosen = self.cumulative_weight.searchsorted(random.random() * self.cumulative_weight[-1])
        centre = self.xyxy[chosen].reshape(2, 2).mean(0)
        shift = random.uniform(-MAX_SHIFT, MAX_SHIFT, 2) * side
        return self.images[int(self.image_of[chosen])], centre + shift

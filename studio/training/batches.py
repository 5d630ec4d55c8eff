"""The endless stream of training batches."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from backends.common.network import Target
from backends.common.xywhr import corners_to_xywhr, trimmed
from studio.training.augment import Example
from studio.training.crops import Crops
from studio.training.image_cache import ImageCache
from studio.training.letterbox import Letterbox
from studio.training.recipe import Recipe

Batch = tuple[Tensor, list[Target]]
"""(B, H, W, 3) uint8 pixels, and each image's objects."""
Source = Crops | Letterbox


def source_for(images: ImageCache, recipe: Recipe) -> Source:
    return (Crops if recipe.inputs == "crops" else Letterbox)(images, recipe)


@dataclass
class Batches(IterableDataset[Batch]):
    """A batch depends only on the seed and its step: resumed runs and pairs see the same ones."""

    source: Source
    recipe: Recipe
    seed: int
    first_step: int = 0
    rank: int = 0

    def loader(self, workers: int) -> DataLoader[Batch]:
        if workers:
            # Forked workers inherit this. Set there, it would wait for threads that are gone.
            cv2.setNumThreads(1)
        return DataLoader(self, batch_size=None, num_workers=workers)

    def __iter__(self) -> Iterator[Batch]:
        if not (worker := get_worker_info()):
            return map(self.batch, count(self.first_step))
        # Each loader worker has its own copy of the cache.
        self.source.images.budget //= worker.num_workers
        if cv2.getNumThreads() > 1:  # A spawned worker inherits nothing.
            cv2.setNumThreads(1)
        return map(self.batch, count(self.first_step + worker.id, worker.num_workers))

    def batch(self, step: int) -> Batch:
        random = np.random.default_rng([self.seed, self.rank, step])
        progress = step / self.recipe.steps
        examples = [self.source.draw(random, progress) for _ in range(self.recipe.batch)]
        pixels = np.stack([each.pixels for each in examples])
        return torch.from_numpy(pixels), list(map(_target, examples))


def _target(example: Example) -> Target:
    height, width = example.pixels.shape[:2]
    xywhr = trimmed(corners_to_xywhr(example.outlines), np.array([0, 0, width, height]))
    return Target(
        torch.from_numpy(example.xyxy).float(),
        torch.from_numpy(example.class_id),
        torch.from_numpy(xywhr).float(),
    )

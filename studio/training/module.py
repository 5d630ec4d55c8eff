"""One network's training, as Lightning sees it."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset

from backends.common.errors import NadirError
from backends.common.network import Network, Target
from studio.training.crops import Crops
from studio.training.letterbox import Letterbox
from studio.training.memory import pack_gradients
from studio.training.optimisers import build_optimiser, set_rates
from studio.training.recipe import Recipe

Batch = tuple[Tensor, list[Target]]
Source = Crops | Letterbox


@dataclass
class Batches(IterableDataset[Batch]):
    """A batch depends only on the seed and its step: resumed runs and pairs see the same ones."""

    source: Source
    recipe: Recipe
    seed: int
    first_step: int = 0
    rank: int = 0

    def __iter__(self) -> Iterator[Batch]:
        worker = torch.utils.data.get_worker_info()
        offset, stride = (worker.id, worker.num_workers) if worker else (0, 1)
        return map(self.batch, count(self.first_step + offset, stride))

    def batch(self, step: int) -> Batch:
        random = np.random.default_rng([self.seed, self.rank, step])
        progress = step / self.recipe.steps
        examples = [self.source.draw(random, progress) for _ in range(self.recipe.batch)]
        targets = [
            Target(torch.from_numpy(each.xyxy).float(), torch.from_numpy(each.class_id))
            for each in examples
        ]
        return torch.from_numpy(np.stack([each.pixels for each in examples])), targets


class DetectionModule(LightningModule):
    def __init__(self, network: Network, batches: Batches, rate: float, workers: int = 0):
        super().__init__()
        self.network = network.train().to(memory_format=torch.channels_last)
        self.average = copy.deepcopy(network).requires_grad_(False)
        # Only now, since the average is what gets saved.
        network.configure_training(batches.recipe)
        pack_gradients(network)
        self.batches, self.recipe, self.rate, self.workers = batches, batches.recipe, rate, workers
        self.losses: list[float] = []
        self.scores: list[list[float]] = []
        """Pairs of step and AP50 on a few validation images."""

    def train_dataloader(self) -> DataLoader[Batch]:
        self.batches.first_step, self.batches.rank = len(self.losses), self.global_rank
        return DataLoader(self.batches, batch_size=None, num_workers=self.workers)

    def training_step(self, batch: Batch) -> Tensor:
        (pixels, targets), step = batch, len(self.losses)
        # Dropout and denoising must not depend on where the run was last resumed.
        torch.manual_seed(hash((self.batches.seed, self.global_rank, step)))
        self.network.set_progress(step / self.recipe.steps)
        terms = self.network.losses(pixels.permute(0, 3, 1, 2) / 255, targets)
        loss = torch.stack(list(terms.values())).sum()
        if not loss.isfinite():
            raise NadirError(f"The loss stopped being finite at step {step}; lower the rate.")
        self.losses.append(loss.item())
        return loss

    def optimizer_step(self, epoch: int, index: int, optimizer: Any, closure: Any = None) -> None:
        set_rates(optimizer, self.recipe, len(self.losses))
        optimizer.step(closure=closure)
        horizon = min(self.recipe.average_horizon, 1 + len(self.losses) / 10)
        latest = self.network.state_dict()
        for name, value in self.average.state_dict().items():
            if value.is_floating_point():
                value.lerp_(latest[name], 1 / horizon)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return build_optimiser(self.network, self.recipe, self.rate)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["curves"] = [self.losses, self.scores]

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.losses, self.scores = checkpoint["curves"]

    def loss_curve(self, points: int) -> list[list[float]]:
        """Pairs of step and the mean loss since the pair before."""
        parts = [part for part in np.array_split(self.losses, points) if len(part)]
        steps = np.cumsum([len(part) for part in parts]).tolist()
        return [[step, round(float(p.mean()), 4)] for step, p in zip(steps, parts, strict=True)]

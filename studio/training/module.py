"""One network's training, as Lightning sees it."""

import copy
from typing import Any, cast

import numpy as np
import torch
from lightning.pytorch import LightningModule
from torch import Tensor
from torch.utils.data import DataLoader

from backends.common.network import Network, Target
from backends.common.validation import Curve
from studio.training.batches import Batch, Batches
from studio.training.distillation import Distiller
from studio.training.ema import build_ema, migrate_state
from studio.training.memory import pack_gradients
from studio.training.optimisers import build_optimiser, set_rates
from studio.training.status import CannotResume


class DetectionModule(LightningModule):
    def __init__(
        self,
        network: Network,
        batches: Batches,
        rate: float,
        workers: int = 0,
        teacher: Network | None = None,
    ):
        super().__init__()
        self.batches = batches
        self.recipe = batches.recipe
        self.rate = rate
        self.workers = workers
        self.network = network.train().to(memory_format=torch.channels_last)
        self.saved_layers = {name for name, _ in network.named_children()}
        network.configure_training(self.recipe)
        self.ema = build_ema(network, self.recipe.average_horizon)
        pack_gradients(network)
        self.distiller = Distiller(teacher, self.recipe.teacher_gain) if teacher else None
        self.losses: list[float] = []
        self.scores: Curve = []
        """Pairs of step and AP50 on a few validation images."""

    @property
    def steps_done(self) -> int:
        return len(self.losses)

    def on_fit_start(self) -> None:
        # The teacher is no child of this module, or every saved state would hold it.
        if self.distiller:
            self.distiller.teacher.to(self.device)

    def train_dataloader(self) -> DataLoader[Batch]:
        self.batches.first_step = self.steps_done
        self.batches.rank = self.global_rank
        return self.batches.loader(self.workers)

    def training_step(self, batch: Batch) -> Tensor:
        pixels, targets = batch
        step = self.steps_done
        # Dropout and denoising must not depend on where the run was last resumed.
        torch.manual_seed(hash((self.batches.seed, self.global_rank, step)))
        self.network.set_progress(step / self.recipe.steps)
        terms = self._losses(pixels.permute(0, 3, 1, 2) / 255, targets)
        loss = torch.stack(list(terms.values())).sum()
        if not loss.isfinite():
            raise CannotResume(
                f"The loss stopped being finite at step {step}; start a new run with a lower rate."
            )
        self.losses.append(loss.item())
        return loss

    def _losses(self, images: Tensor, targets: list[Target]) -> dict[str, Tensor]:
        if self.distiller:
            return self.distiller.losses(self.network, images, targets)
        return self.network.losses(images, targets)

    def optimizer_step(self, epoch: int, index: int, optimizer: Any, closure: Any = None) -> None:
        set_rates(optimizer, self.recipe, self.steps_done)
        optimizer.step(closure=closure)
        self.ema.update_parameters(self.network)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return build_optimiser(self.network, self.recipe, self.rate)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["curves"] = [self.losses, self.scores]

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.losses, self.scores = checkpoint["curves"]
        migrate_state(checkpoint["state_dict"], self.steps_done)

    def averaged_network(self) -> Network:
        """Copy the averaged network, without the layers that only training uses."""
        network = cast(Network, copy.deepcopy(self.ema.module))
        for name in dict(network.named_children()).keys() - self.saved_layers:
            setattr(network, name, None)
        return network

    def loss_curve(self, points: int) -> Curve:
        """Return pairs of a step and the mean loss since the pair before."""
        parts = [part for part in np.array_split(self.losses, points) if len(part)]
        steps = np.cumsum([len(part) for part in parts]).tolist()
        means = [round(float(part.mean()), 4) for part in parts]
        return [[step, mean] for step, mean in zip(steps, means, strict=True)]

"""What happens between steps: saving the state, reporting, a quick score, and stopping."""

import copy
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import Any

from lightning.pytorch import Callback, Trainer

from backends.common.files import atomic_write
from backends.common.network import Network
from studio.training.module import DetectionModule
from studio.training.status import stop_file

SAVE_EVERY, REPORT_EVERY = 60, 1.5
"""Seconds."""
SCORING_SHARE = 0.03
"""The most of the time that the live score may take."""


class Stopped(Exception):
    """The user asked the run to stop, and its state is saved."""


class CheckpointCallback(Callback):
    def __init__(
        self,
        state: Path,
        report: Callable[[DetectionModule, float], None],
        score: Callable[[Network], float] | None,
    ):
        """`report` also gets the seconds that a step takes."""
        self.state, self.report, self.score = state, report, score
        self.next_save, self.next_report = monotonic() + SAVE_EVERY, 0.0
        self.next_score = monotonic() + 10
        self.first: tuple[float, int] | None = None

    def on_train_batch_end(self, trainer: Trainer, module: Any, *args: Any) -> None:
        now, step = monotonic(), len(module.losses)
        self.first = self.first or (now, step)
        last = step >= module.recipe.steps
        # With several processes the first decides, since all must save together.
        due = (stop_file(self.state.parent).exists(), now > self.next_save)
        stop, save = trainer.strategy.broadcast(due)
        if trainer.is_global_zero and self.score and (last or now > self.next_score):
            module.scores.append([step, self.score(copy.deepcopy(module.average))])
            self.next_score = now + (monotonic() - now) / SCORING_SHARE
        if stop or save or last:
            self._save(trainer)
        if trainer.is_global_zero and (stop or last or now > self.next_report):
            self.report(module, (now - self.first[0]) / max(step - self.first[1], 1))
            self.next_report = now + REPORT_EVERY
        if stop and not last:
            raise Stopped

    def _save(self, trainer: Trainer) -> None:
        if trainer.is_global_zero:
            with atomic_write(self.state) as draft:
                trainer.save_checkpoint(draft, weights_only=False)
        else:
            trainer.save_checkpoint(self.state, weights_only=False)  # Only the first one writes.
        self.next_save = monotonic() + SAVE_EVERY

"""What happens between steps: saving the state, reporting, a quick score, and stopping."""

from collections.abc import Callable
from pathlib import Path
from time import monotonic, perf_counter
from typing import Any

from lightning.pytorch import Callback, Trainer

from backends.common.files import atomic_write
from backends.common.network import Network
from studio.datasets.finished import training_marks
from studio.training.module import DetectionModule
from studio.training.split import TrainValSplit
from studio.workspace.picture_hashes import hash_of

# In seconds.
SAVE_EVERY = 60
REPORT_EVERY = 1.5
FIRST_SCORE_AFTER = 10

SCORING_SHARE = 0.03
"""The most of the time that the live score may take."""


class Stopped(Exception):
    """The run was asked to stop, or its time is up, and its state is saved."""


class CheckpointCallback(Callback):
    def __init__(
        self,
        state: Path,
        report: Callable[[DetectionModule, float], None],
        score: Callable[[Network], float] | None,
        must_stop: Callable[[], bool],
    ):
        """Save to `state`. `report` gets the module and the seconds that a step takes."""
        self.state = state
        self.report = report
        self.score = score
        self.must_stop = must_stop
        self.next_save = monotonic() + SAVE_EVERY
        self.next_score = monotonic() + FIRST_SCORE_AFTER
        self.next_report = 0.0
        self.first_step: tuple[float, int] | None = None

    def on_train_batch_end(self, trainer: Trainer, module: Any, *args: Any) -> None:
        now = monotonic()
        self.first_step = self.first_step or (now, module.steps_done)
        last = module.steps_done >= module.recipe.steps
        # With several processes the first decides, since all must save together.
        due = (self.must_stop(), now > self.next_save)
        stop, save = trainer.strategy.broadcast(due)
        if trainer.is_global_zero and self.score and (last or now > self.next_score):
            module.scores.append([module.steps_done, self.score(module.averaged_network())])
            self.next_score = now + (monotonic() - now) / SCORING_SHARE
        if (stop or save) and not last:
            self._save(trainer)
        if trainer.is_global_zero and (stop or last or now > self.next_report):
            start, first_step = self.first_step
            self.report(module, (now - start) / max(module.steps_done - first_step, 1))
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


class SeenImages(Callback):
    """Keeps the images trained on in the saved state, since some may be gone at a resume."""

    def __init__(self, split: TrainValSplit):
        self.hashes = {mark for sample in split.training for mark in training_marks(sample)}
        self.picture_hashes = set(filter(None, map(hash_of, split.training)))
        self.datasets = [dict(dataset) for dataset in split.data]

    def state_dict(self) -> dict[str, Any]:
        counts = [dataset["images"] for dataset in self.datasets]
        return {
            "hashes": sorted(self.hashes),
            "picture_hashes": sorted(self.picture_hashes),
            "counts": counts,
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.hashes.update(state_dict["hashes"])
        # A state of version 1 has none.
        self.picture_hashes.update(state_dict.get("picture_hashes", []))
        for dataset, count in zip(self.datasets, state_dict["counts"], strict=True):
            dataset["images"] = max(dataset["images"], count)


class StepTimer(Callback):
    def __init__(self) -> None:
        self.times: list[float] = []

    def on_train_batch_end(self, *args: object) -> None:
        self.times.append(perf_counter())

    @property
    def seconds_per_step(self) -> float:
        """The mean over the later half of the steps, since the first ones are slow."""
        later = self.times[len(self.times) // 2 - 1 :]
        return (later[-1] - later[0]) / (len(later) - 1)

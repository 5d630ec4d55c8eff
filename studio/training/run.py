"""Carry out a plan: train each member in turn, score it, and add it to the library."""

import os
import shutil
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from filelock import Timeout

from backends.card import Card, read_card, write_card
from backends.common.checkpoint import save_checkpoint
from backends.common.errors import NadirError
from backends.common.network import Network
from studio.common.progress import Progress, quietly
from studio.training.callbacks import CheckpointCallback, Stopped
from studio.training.crops import Crops
from studio.training.fit import Hardware, finished_card, fit, seconds_per_step, start
from studio.training.image_cache import ImageCache
from studio.training.letterbox import Letterbox
from studio.training.memory import keep_memory
from studio.training.module import DetectionModule, Source
from studio.training.plan import Member, read_plan, save_plan, weights_of
from studio.training.split import gather
from studio.training.status import read_status, run_lock, stop_file
from studio.workspace.models import add_model


class TrainingRun:
    def __init__(
        self, folder: Path, hardware: Hardware, scored: bool, progress: Progress = quietly
    ):
        """Unscored, a run needs little beyond PyTorch and Lightning; a resume adds the scores."""
        self.folder, self.hardware, self.scored, self.progress = folder, hardware, scored, progress
        self.plan, self.status = read_plan(folder), read_status(folder)
        # Lightning starts further processes by running the same command again.
        self.leads = all(os.environ.get(rank, "0") == "0" for rank in ("LOCAL_RANK", "NODE_RANK"))

    def carry_out(self) -> str:
        """Gives `finished` or `stopped`."""
        try:
            with run_lock(self.folder).acquire(timeout=2) if self.leads else nullcontext():
                return self._guarded()
        except Timeout:
            raise NadirError(f"The run in {self.folder} is already going on.") from None

    def _guarded(self) -> str:
        try:
            self._tell("starting", "Reading the images")
            self._all_members()
            self._tell("finished")
        except Stopped:
            self._tell("stopped")
        except Exception as error:
            self._tell("failed", str(error))
            raise
        finally:
            if self.leads:
                stop_file(self.folder).unlink(missing_ok=True)
        return self.status.state

    def _all_members(self) -> None:
        keep_memory()
        self.split, recipe = gather(self.plan), self.plan.recipe
        kind = Crops if recipe.inputs == "crops" else Letterbox
        self.source: Source = kind(ImageCache(self.split.training), recipe)
        processes = self.hardware.devices * self.hardware.nodes
        self.recipe = recipe.counted(len(self.source) // processes or 1)
        if self.plan.minutes:
            self.recipe = replace(self.recipe, steps=self.plan.steps or self._fit_the_time())
        for member in self.plan.members:
            if not weights_of(member, self.folder).with_suffix(".json").exists():
                self._train(member)
        for member in self.plan.members if self.leads and self.scored else ():
            self._finish(member)
        if self.leads and self.scored and self.plan.members[0].variant:
            from studio.training.ablation import write_table

            self._tell("scoring", "Making the table")
            write_table(self.plan, self.split, self.folder)

    def _twin(self, member: Member) -> Member:
        """The first member that trains exactly like this one, and differs at most in its card."""
        same = (m for m in self.plan.members if m.architecture == member.architecture)
        return next(m for m in same if (m.seed, m.parent) == (member.seed, member.parent))

    @property
    def _trainees(self) -> list[Member]:
        return [member for member in self.plan.members if self._twin(member) is member]

    def _fit_the_time(self) -> int:
        self._tell("starting", "Timing a few steps")
        modules = (start(m, self.split, self.source, self.recipe)[0] for m in self._trainees)
        steps = max(1, int(self.plan.minutes * 60 / sum(map(seconds_per_step, modules))))
        save_plan(replace(self.plan, steps=steps), self.folder)
        return steps

    def _train(self, member: Member) -> None:
        weights, twin = weights_of(member, self.folder), weights_of(self._twin(member), self.folder)
        module, card = start(member, self.split, self.source, self.recipe)
        if twin != weights:
            if self.leads:
                shutil.copyfile(twin, weights)
                done = read_card(twin.with_suffix(".json"))
                card = replace(card, stages=done.stages, trained_on=done.trained_on)
                write_card(card, weights.with_suffix(".json"))
            return
        state = weights.with_suffix(".ckpt")
        callback = CheckpointCallback(state, partial(self._report, member), self._quick_score(card))
        if fit(module, state, [callback], self.hardware):
            card = finished_card(card, module, self.split, self.plan.validation_clips)
            save_checkpoint(module.average, card, weights)
            state.unlink()

    def _quick_score(self, card: Card) -> Callable[[Network], float] | None:
        if not (self.scored and any(len(s.labels.objects) for s in self.split.validation.samples)):
            return None
        from studio.training.validation import quick_score

        return partial(quick_score, self.split.validation, card)

    def _finish(self, member: Member) -> None:
        from studio.training.validation import score_card

        if member.name in self.status.published:
            return
        weights = weights_of(member, self.folder)
        self._tell("scoring", f"Scoring {member.name} on the clips set aside")
        score_card(weights, self.split.validation, self._listen)
        if not member.variant:
            name = add_model(str(weights), f"{member.name} ({self.folder.name})")
            self.status.published[member.name] = name

    def _listen(self, task: str, done: int, total: int) -> None:
        if stop_file(self.folder).exists():
            raise Stopped
        self.progress(task, done, total)

    def _report(self, member: Member, module: DetectionModule, pace: float) -> None:
        status, steps = self.status, self.recipe.steps
        status.losses[member.name], status.scores[member.name] = (
            module.loss_curve(120),
            module.scores,
        )
        status.steps_in_all = steps * len(self._trainees)
        status.steps_done = steps * self._trainees.index(member) + len(module.losses)
        status.seconds_left = pace * (status.steps_in_all - status.steps_done) if pace else None
        self._tell("training", f"Training {member.name}")
        self.progress(f"Training {member.name}", len(module.losses), steps)

    def _tell(self, state: str, message: str = "") -> None:
        self.status.state, self.status.message = state, message
        if self.leads:
            self.status.write(self.folder)

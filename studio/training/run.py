"""Carry out a plan: train each member in turn, score it, and add it to the library."""

import math
import shutil
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from filelock import Timeout

from backends.card import Card, read_card, write_card
from backends.common.checkpoint import load_checkpoint, save_checkpoint
from backends.common.device import fallback_note
from backends.common.errors import NadirError
from backends.common.files import atomic_write, content_hash
from backends.common.network import Network
from studio.common.progress import Progress, quietly
from studio.training.batches import Batches, source_for
from studio.training.callbacks import CheckpointCallback, SeenImages, Stopped
from studio.training.fit import build_module, finished_card, fit, initial_network, seconds_per_step
from studio.training.hardware import Hardware
from studio.training.image_cache import MEMORY_BUDGET, ImageCache
from studio.training.memory import keep_memory
from studio.training.module import DetectionModule
from studio.training.orientation import hull_notes
from studio.training.parents import discard_parents, find_parent, keep_parents
from studio.training.plan import Member, is_trained, read_plan, save_plan, weights_of
from studio.training.recipe import Recipe
from studio.training.split import load_split
from studio.training.status import (
    CannotResume,
    State,
    read_status,
    run_lock,
    starting_file,
    stop_file,
)
from studio.workspace.models import add_model

LIVE_CURVE_POINTS = 120
TIMING_PATIENCE = 3600
"""Seconds that the other processes wait for the main one to choose the steps."""


class TrainingRun:
    def __init__(
        self,
        folder: Path,
        hardware: Hardware,
        scored: bool,
        progress: Progress = quietly,
        deadline: float = math.inf,
    ):
        """Open a run. Unless it is `scored`, it needs little beyond PyTorch and Lightning.

        It saves its state and stops once `time.monotonic` passes the `deadline`.
        """
        self.deadline = deadline
        self.folder = folder
        self.hardware = hardware
        self.progress = progress
        self.is_main = hardware.is_main_process
        self.scored = scored and self.is_main
        self.plan = read_plan(folder)
        self.status = read_status(folder)

    def execute(self) -> State:
        """Train what is left of the plan, and return `finished` or `stopped`."""
        if not self.is_main:
            return self._execute_and_report()
        lock = run_lock(self.folder)
        try:
            lock.acquire(timeout=2)
        except Timeout:
            raise NadirError(f"The run in {self.folder} is already going on.") from None
        try:
            return self._execute_and_report()
        finally:
            stop_file(self.folder).unlink(missing_ok=True)
            lock.release()

    def _execute_and_report(self) -> State:
        try:
            self.status.resumable = True
            self._set_state("starting", "Reading the images")
            self._prepare()
            for member in self.plan.members:
                if not is_trained(member, self.folder):
                    self._train(member)
            if self.scored:
                self._score_and_publish()
            self._set_state("finished")
        except Stopped:
            self._set_state("stopped")
        except Exception as error:
            self.status.resumable = not isinstance(error, CannotResume)
            self._set_state("failed", str(error))
            raise
        if self.is_main and self.status.state == "finished":
            discard_parents(self.folder)
        return self.status.state

    def _prepare(self) -> None:
        if self.is_main:
            starting_file(self.folder).unlink(missing_ok=True)
            keep_parents(self.plan, self.folder)
        keep_memory()
        self.split = load_split(self.plan)
        notes = [*self.split.notes, *hull_notes(self.plan)]
        for note in notes if self.is_main else ():
            print(note, file=sys.stderr)
        self.status.notes = [note for note in (*notes, fallback_note()) if note]
        images = ImageCache(self.split.training, MEMORY_BUDGET // self.hardware.devices)
        self.source = source_for(images, self._scaled_recipe)
        if not self.plan.inputs_per_epoch:
            self._add_to_plan(classes=self.split.classes, inputs_per_epoch=len(self.source))
        self._add_to_plan(data_digest=self.split.digest)
        if self.plan.minutes and not self.plan.steps:
            self._add_to_plan(steps=self._steps_for_time() if self.is_main else self._await_steps())

    def _add_to_plan(self, **found: object) -> None:
        self.plan = replace(self.plan, **found)  # type: ignore[arg-type]
        if self.is_main:
            save_plan(self.plan, self.folder)

    @property
    def _scaled_recipe(self) -> Recipe:
        return replace(self.plan.recipe, scale=self.plan.scale)

    @property
    def recipe(self) -> Recipe:
        """The plan's recipe, with its epochs or minutes as steps."""
        inputs = max(self.plan.inputs_per_epoch // self.hardware.processes, 1)
        recipe = self._scaled_recipe.in_steps(inputs)
        return replace(recipe, steps=self.plan.steps) if self.plan.steps else recipe

    def _steps_for_time(self) -> int:
        self._set_state("starting", "Timing a few steps")
        seconds = sum(seconds_per_step(self._build(member)[0]) for member in self._distinct)
        return max(1, int(self.plan.minutes * 60 / seconds))

    def _await_steps(self) -> int:
        """Wait for the main process's timing. SLURM starts the others alongside it."""
        for _ in range(TIMING_PATIENCE):
            if steps := read_plan(self.folder).steps:
                return steps
            time.sleep(1)
        raise NadirError("The first process never chose the steps; give --steps.")

    def _twin(self, member: Member) -> Member:
        """Find the first member that trains exactly like this one, whatever its card."""
        same = (m for m in self.plan.members if m.architecture == member.architecture)
        return next(m for m in same if (m.seed, m.parent) == (member.seed, member.parent))

    @property
    def _distinct(self) -> list[Member]:
        return [member for member in self.plan.members if self._twin(member) is member]

    def _initial(self, member: Member) -> tuple[Network, Card]:
        parent = find_parent(member.parent, self.folder) if member.parent else None
        return initial_network(member, parent, self.split, self.source, self.recipe)

    def _build(self, member: Member) -> tuple[DetectionModule, Card]:
        network, card = self._initial(member)
        # A continued model must not be shown the same batches again.
        batches = Batches(self.source, self.recipe, member.seed + card.steps)
        teacher = load_checkpoint(self._teacher)[0] if self._teacher else None
        return build_module(network, batches, self.hardware, teacher), card

    @property
    def _teacher(self) -> Path | None:
        return find_parent(self.plan.teacher, self.folder) if self.plan.teacher else None

    def _train(self, member: Member) -> None:
        if self._twin(member) is not member:
            if self.is_main:
                self._copy_twin(member)
            return
        module, card = self._build(member)
        weights = weights_of(member, self.folder)
        state = weights.with_suffix(".ckpt")
        seen = SeenImages(self.split)
        report = partial(self._report, member)
        saver = CheckpointCallback(state, report, self._live_score(card), self._must_stop)
        fit(module, state, [seen, saver], self.hardware)
        if self.is_main:
            card = finished_card(card, module, seen, self.plan.validation_clips)
            if teacher := self._teacher:
                teachers_card = read_card(teacher.with_suffix(".json"))
                card = card.taught_by(teachers_card, content_hash(teacher))
            save_checkpoint(module.averaged_network(), card, weights)
            state.unlink(missing_ok=True)

    def _copy_twin(self, member: Member) -> None:
        weights = weights_of(member, self.folder)
        twin = weights_of(self._twin(member), self.folder)
        with atomic_write(weights) as draft:
            shutil.copyfile(twin, draft)
        trained = read_card(twin.with_suffix(".json"))
        _, card = self._initial(member)
        card = card.with_history_of(trained)
        write_card(card, weights.with_suffix(".json"))

    def _live_score(self, card: Card) -> Callable[[Network], float] | None:
        samples = self.split.validation.samples
        if not (self.scored and any(len(sample.labels.objects) for sample in samples)):
            return None
        from studio.training.validation import quick_score

        return partial(quick_score, self.split.validation, card)

    def _score_and_publish(self) -> None:
        from studio.training.ablation import write_table
        from studio.training.validation import score_card

        for member in self.plan.members:
            if member.name in self.status.published:
                continue
            weights = weights_of(member, self.folder)
            self._set_state("scoring", f"Scoring {member.name} on the clips set aside")
            if note := score_card(weights, self.split.validation, self._progress_or_stop):
                print(note, file=sys.stderr)
                self.status.notes.append(note)
            if not member.variant:
                name = add_model(str(weights), f"{member.name} ({self.folder.name})")
                self.status.published[member.name] = name
        if self.plan.members[0].variant:
            self._set_state("scoring", "Making the table")
            write_table(self.plan, self.split, self.folder)

    def _is_asked_to_stop(self) -> bool:
        return stop_file(self.folder).exists()

    def _must_stop(self) -> bool:
        return self._is_asked_to_stop() or time.monotonic() > self.deadline

    def _progress_or_stop(self, task: str, done: int, total: int) -> None:
        # Scoring has no state to save, so it would never end if every deadline could stop it.
        if self._is_asked_to_stop():
            raise Stopped
        self.progress(task, done, total)

    def _report(self, member: Member, module: DetectionModule, step_seconds: float) -> None:
        status = self.status
        steps = module.recipe.steps
        status.losses[member.name] = module.loss_curve(LIVE_CURVE_POINTS)
        status.scores[member.name] = module.scores
        status.steps_in_all = steps * len(self._distinct)
        status.steps_done = steps * self._distinct.index(member) + module.steps_done
        steps_left = status.steps_in_all - status.steps_done
        status.seconds_left = step_seconds * steps_left if step_seconds else None
        self._set_state("training", f"Training {member.name}")
        self.progress(f"Training {member.name}", module.steps_done, steps)

    def _set_state(self, state: State, message: str = "") -> None:
        self.status.state = state
        self.status.message = message
        if self.is_main:
            self.status.write(self.folder)

"""Train one member of a run, from its saved state if it has one."""

import logging
import os
import warnings
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from time import perf_counter

import torch
from lightning.pytorch import Callback, Trainer

from backends.card import Card, Stage
from backends.catalog import blank_card, build_network
from backends.checkpoint import load_checkpoint
from backends.device import best_device, has_fast_bfloat16
from backends.network import Network
from studio.datasets.dataset import plain
from studio.training.lesson import Batches, Lesson, Source
from studio.training.material import Material
from studio.training.plan import Member
from studio.training.recipe import Recipe


@dataclass(frozen=True)
class Hardware:
    devices: int = 1
    nodes: int = 1


def start(
    member: Member, material: Material, source: Source, recipe: Recipe
) -> tuple[Lesson, Card]:
    """The member before its first step, and its card so far."""
    torch.manual_seed(member.seed)
    network = build_network(member.architecture, len(material.classes))
    card = blank_card(member.name, member.architecture, material.classes, recipe.size)
    if member.parent:
        parent, known = _load_parent(member.parent)
        theirs = {plain(name): i for i, name in enumerate(known.classes)}
        same = {i: theirs[plain(n)] for i, n in enumerate(material.classes) if plain(n) in theirs}
        network.inherit(parent, same)
        card = replace(card, stages=known.stages, trained_on=known.trained_on)
    else:
        network.prepare(torch.from_numpy(source.sizes()).float())
    if recipe.inputs == "letterbox":
        # It has learned objects at the size that shrinking gave them.
        scale = recipe.size / recipe.source_tile if recipe.source_tile else None
        card = replace(card, tile=recipe.size, scale=scale)
    card = replace(card, parameters=sum(w.numel() for w in network.parameters()), **member.card)
    rate = recipe.rate * (recipe.detr_rate_share if member.architecture["family"] == "detr" else 1)
    # A continued run must not be shown the same batches again.
    batches = Batches(source, recipe, member.seed + card.steps)
    workers = min(12, (os.cpu_count() or 1) - 1) if best_device().type == "cuda" else 0
    return Lesson(network, batches, rate, workers), card


def _load_parent(source: str) -> tuple[Network, Card]:
    if Path(source).is_dir():
        from backends.detr.published import import_rtdetr

        return import_rtdetr(Path(source))
    return load_checkpoint(Path(source))


def fit(lesson: Lesson, state: Path | None, callbacks: list[Callback], hardware: Hardware) -> bool:
    """Gives whether this is the first of the processes that trained."""
    recipe, device = lesson.recipe, best_device()
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        # Lightning advises on data loaders and epochs, and a run has one endless stream.
        warnings.filterwarnings("ignore", module="lightning")
        trainer = Trainer(
            accelerator=device.type, devices=hardware.devices, num_nodes=hardware.nodes,
            strategy="auto" if hardware == Hardware() else "ddp_find_unused_parameters_true",
            precision="bf16-mixed" if has_fast_bfloat16(device) else "32-true",
            max_steps=recipe.steps, gradient_clip_val=recipe.gradient_clip, callbacks=callbacks,
            deterministic="warn" if recipe.deterministic else False,
            logger=False, enable_checkpointing=False,
            enable_progress_bar=False, enable_model_summary=False,
        )  # fmt: skip
        trainer.fit(
            lesson, ckpt_path=state if state and state.exists() else None, weights_only=True
        )
    return trainer.is_global_zero


def seconds_per_step(lesson: Lesson) -> float:
    """Measured on a few real steps, after which the lesson is no longer fresh."""
    times: list[float] = []

    class Stopwatch(Callback):
        def on_train_batch_end(self, *args: object) -> None:
            times.append(perf_counter())

    steps = 4 if best_device().type == "cpu" else 30
    lesson.recipe = replace(lesson.recipe, steps=steps)
    fit(lesson, None, [Stopwatch()], Hardware())
    return (times[-1] - times[steps // 2 - 1]) / (steps - steps // 2)


def finished_card(card: Card, lesson: Lesson, material: Material, clips: list[str]) -> Card:
    recipe = asdict(lesson.recipe) | {"seed": lesson.batches.seed - card.steps}
    stage = Stage(material.data, recipe, len(lesson.losses), clips, lesson.loss_curve(20))
    seen = {*card.trained_on, *(sample.content_hash for sample in material.training)}
    return replace(card, stages=[*card.stages, stage], trained_on=sorted(seen))

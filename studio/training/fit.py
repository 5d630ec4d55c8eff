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
from backends.common.checkpoint import load_checkpoint
from backends.common.device import best_device, has_fast_bfloat16
from backends.common.network import Network
from backends.registry import blank_card, build_network
from studio.datasets.dataset import normalise_class_name
from studio.training.module import Batches, DetectionModule, Source
from studio.training.plan import Member
from studio.training.recipe import Recipe
from studio.training.split import TrainValSplit


@dataclass(frozen=True)
class Hardware:
    devices: int = 1
    nodes: int = 1


def start(
    member: Member, split: TrainValSplit, source: Source, recipe: Recipe
) -> tuple[DetectionModule, Card]:
    """The member before its first step, and its card so far."""
    torch.manual_seed(member.seed)
    network = build_network(member.architecture, len(split.classes))
    card = blank_card(member.name, member.architecture, split.classes, recipe.size)
    if member.parent:
        parent, known = _load_parent(member.parent)
        theirs = {normalise_class_name(name): i for i, name in enumerate(known.classes)}
        same = {
            i: theirs[normalise_class_name(n)]
            for i, n in enumerate(split.classes)
            if normalise_class_name(n) in theirs
        }
        network.inherit(parent, same)
        card = replace(card, stages=known.stages, trained_on=known.trained_on)
    else:
        network.prepare(torch.from_numpy(source.sizes()).float())
    if recipe.inputs == "letterbox":
        # It has learned objects at the size that shrinking gave them.
        scale = recipe.size / recipe.source_tile if recipe.source_tile else None
        card = replace(card, tile=recipe.size, scale=scale)
    card = replace(card, parameters=sum(w.numel() for w in network.parameters()), **member.card)
    rate = recipe.rate * network.rate_share(recipe)
    # A continued run must not be shown the same batches again.
    batches = Batches(source, recipe, member.seed + card.steps)
    workers = min(12, (os.cpu_count() or 1) - 1) if best_device().type == "cuda" else 0
    return DetectionModule(network, batches, rate, workers), card


def _load_parent(source: str) -> tuple[Network, Card]:
    if Path(source).is_dir():
        from backends.detr.published import import_rtdetr

        return import_rtdetr(Path(source))
    return load_checkpoint(Path(source))


def fit(
    module: DetectionModule, state: Path | None, callbacks: list[Callback], hardware: Hardware
) -> bool:
    """Gives whether this is the first of the processes that trained."""
    recipe, device = module.recipe, best_device()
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
            module, ckpt_path=state if state and state.exists() else None, weights_only=True
        )
    return trainer.is_global_zero


def seconds_per_step(module: DetectionModule) -> float:
    """Measured on a few real steps, after which the module is no longer fresh."""
    times: list[float] = []

    class Stopwatch(Callback):
        def on_train_batch_end(self, *args: object) -> None:
            times.append(perf_counter())

    steps = 4 if best_device().type == "cpu" else 30
    module.recipe = replace(module.recipe, steps=steps)
    fit(module, None, [Stopwatch()], Hardware())
    return (times[-1] - times[steps // 2 - 1]) / (steps - steps // 2)


def finished_card(
    card: Card, module: DetectionModule, split: TrainValSplit, clips: list[str]
) -> Card:
    recipe = asdict(module.recipe) | {"seed": module.batches.seed - card.steps}
    stage = Stage(split.data, recipe, len(module.losses), clips, module.loss_curve(20))
    seen = {*card.trained_on, *(sample.content_hash for sample in split.training)}
    return replace(card, stages=[*card.stages, stage], trained_on=sorted(seen))

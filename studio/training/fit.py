"""Train one member of a run, from its saved state if it has one."""

import logging
import warnings
from dataclasses import asdict, replace
from pathlib import Path

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment

from backends.card import Card, Stage
from backends.common.checkpoint import load_trainable
from backends.common.device import best_device, has_fast_bfloat16
from backends.common.errors import NadirError
from backends.common.network import Network
from backends.registry import blank_card, build_network
from studio.datasets.class_list import present_name
from studio.datasets.dataset import Dataset, normalise_class_name
from studio.training.batches import Batches, Source
from studio.training.callbacks import SeenImages, StepTimer
from studio.training.hardware import Hardware
from studio.training.module import DetectionModule
from studio.training.object_sizes import with_sizes
from studio.training.plan import Member
from studio.training.recipe import Recipe
from studio.training.split import TrainValSplit

CARD_CURVE_POINTS = 20


def initial_network(
    member: Member, parent: Path | None, split: TrainValSplit, source: Source, recipe: Recipe
) -> tuple[Network, Card]:
    """Build a member's network as it is before its first step, and its card so far."""
    classes = split.classes
    torch.manual_seed(member.seed)
    network = build_network(member.architecture, len(classes))
    card = blank_card(member.name, member.architecture, classes, recipe.size)
    parent_card = None
    if parent:
        parent_network, parent_card = load_trainable(parent, member.architecture)
        parent_card = _with_present_names(parent_card, split.validation)
        network.inherit(parent_network, _shared_classes(classes, parent_card.classes))
        card = card.with_history_of(parent_card)
    else:
        network.prepare(torch.from_numpy(source.sizes()).float())
    card = with_sizes(card, source.images.samples, parent_card)
    # An ablation's rows, like the papers' models, are all scored in one way.
    auto_scale = recipe.inputs == "crops" and not member.variant
    card = replace(card, scale=recipe.scale or 1.0, auto_scale=auto_scale)
    if recipe.inputs == "letterbox":
        # It learns objects at the size that shrinking gives them.
        scale = recipe.size / recipe.source_tile if recipe.source_tile else None
        card = replace(card, tile=recipe.size, scale=scale)
    parameters = sum(weight.numel() for weight in network.parameters())
    return network, replace(card, parameters=parameters, **member.card)


def _with_present_names(card: Card, dataset: Dataset) -> Card:
    """Follow the renaming and merging of classes. Of those merged, the one that stayed counts."""
    now = {name: present_name(dataset, name) or name for name in card.classes}
    own = set(map(normalise_class_name, card.classes))
    now = {name: new for name, new in now.items() if normalise_class_name(new) not in own}
    sizes = {now.get(name, name): size for name, size in card.object_sizes.items()}
    return replace(card, classes=[now.get(name, name) for name in card.classes], object_sizes=sizes)


def _shared_classes(classes: list[str], parent_classes: list[str]) -> dict[int, int]:
    """Map the index of each class that the parent also has to its index there."""
    theirs = {normalise_class_name(name): i for i, name in enumerate(parent_classes)}
    ours = enumerate(map(normalise_class_name, classes))
    return {i: theirs[name] for i, name in ours if name in theirs}


def build_module(
    network: Network, batches: Batches, hardware: Hardware, teacher: Network | None = None
) -> DetectionModule:
    rate = batches.recipe.rate * network.rate_share(batches.recipe)
    workers = hardware.loader_workers(best_device().type)
    return DetectionModule(network, batches, rate, workers, teacher)


def fit(
    module: DetectionModule, state: Path | None, callbacks: list[Callback], hardware: Hardware
) -> None:
    """Train to the recipe's last step, going on from `state` if that file exists."""
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        # Lightning advises on data loaders and epochs, and a run has one endless stream.
        warnings.filterwarnings("ignore", module="lightning")
        trainer = _trainer(module.recipe, callbacks, hardware)
        saved = state if state and state.exists() else None
        trainer.fit(module, ckpt_path=saved, weights_only=True)


def _trainer(recipe: Recipe, callbacks: list[Callback], hardware: Hardware) -> Trainer:
    device = best_device()
    if device.type != "cpu" and hardware.devices > (
        count := getattr(torch, device.type).device_count()
    ):
        raise NadirError(f"--devices is {hardware.devices}, but PyTorch finds only {count} here.")
    alone = hardware.processes == 1
    return Trainer(
        accelerator=device.type,
        devices=hardware.devices,
        num_nodes=hardware.nodes,
        strategy="auto" if alone else "ddp_find_unused_parameters_true",
        # A process that trains alone takes no part in the SLURM job around it.
        plugins=[LightningEnvironment()] if alone else None,
        precision="bf16-mixed" if has_fast_bfloat16(device) else "32-true",
        max_steps=recipe.steps,
        gradient_clip_val=recipe.gradient_clip,
        deterministic="warn" if recipe.deterministic else False,
        callbacks=callbacks,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )


def seconds_per_step(module: DetectionModule) -> float:
    """Time a few real steps, after which the module is no longer fresh."""
    module.recipe = replace(module.recipe, steps=4 if best_device().type == "cpu" else 30)
    timer = StepTimer()
    fit(module, None, [timer], Hardware())
    return timer.seconds_per_step


def finished_card(
    card: Card, module: DetectionModule, seen: SeenImages, validation_clips: list[str]
) -> Card:
    """Add the module's training to a card, as its last stage."""
    stage = Stage(
        data=seen.datasets,
        recipe=asdict(module.recipe) | {"seed": module.batches.seed - card.steps},
        steps=module.steps_done,
        validation_clips=validation_clips,
        loss_curve=module.loss_curve(CARD_CURVE_POINTS),
    )
    return replace(
        card,
        stages=[*card.stages, stage],
        trained_on=sorted({*card.trained_on, *seen.hashes}),
        picture_hashes=sorted({*card.picture_hashes, *seen.picture_hashes}),
    )

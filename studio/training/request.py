"""From what a user asks for to a plan: recipe files, parents, and the clips to set aside."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from backends.common.errors import NadirError
from backends.registry import ARCHITECTURES, architecture_of, changed, checked
from studio.datasets.splits import choose_clips
from studio.training.plan import Member, Plan
from studio.training.recipe import Recipe
from studio.training.split import gather
from studio.workspace.datasets import open_dataset
from studio.workspace.home import ASSETS, bundled, free_name
from studio.workspace.models import find_model, model_names

Settings = dict[str, Any]


@dataclass(frozen=True)
class Request:
    datasets: list[str]
    models: list[str] = field(default_factory=list)
    """Architectures, trained models or checkpoint files. By default, the recipe's or the grid's."""
    recipe: str = "quick"
    settings: Settings = field(default_factory=dict)
    """Replace the recipe's values, or the architecture's."""
    minutes: float = 0
    scratch: bool = False
    """Start from random weights even where trained ones exist."""
    validation: float | list[str] = 0.2
    """The share of the clips to set aside, or the clips themselves."""
    seed: int | None = None
    grid: str | None = None
    seeds: int = 1
    card: Settings = field(default_factory=dict)
    """Settings for inference that replace the usual ones."""


def as_on_card(request: Request, model: str) -> Request:
    """Train a model again from the start: its last recipe, for the steps of all its stages."""
    card = find_model(model).card
    if not card.stages:
        raise NadirError(f"The card of {card.name} holds no recipe; Nadir did not train it.")
    last = card.stages[-1]
    recipe = last.recipe | ({} if request.minutes else {"steps": card.steps})
    return replace(
        request,
        models=[model],
        scratch=True,
        seed=recipe.pop("seed"),
        settings=recipe | request.settings,
        validation=last.validation_clips,
        card={"tile": card.tile, "nms_iou": card.nms_iou},
    )


def read_settings(kind: str, name: str) -> Settings:
    path = ASSETS / kind / f"{name}.toml" if name in bundled(kind) else Path(name)
    try:
        own = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError:
        raise NadirError(f"{name} is no file, nor one of {', '.join(bundled(kind))}.") from None
    except ValueError as error:
        raise NadirError(f"{path.name} is not valid TOML: {error}.") from None
    if "extends" not in own:
        return own
    if own["extends"] not in bundled(kind):
        raise NadirError(f"{path.name} can extend only one of {', '.join(bundled(kind))}.")
    base = read_settings(kind, own["extends"])
    tables = {key: base[key] | own[key] for key in own if isinstance(base.get(key), dict)}
    return base | own | tables


def parse_settings(texts: Iterable[str]) -> Settings:
    """Each like `rate=0.001`, `pig=false` or `box_loss=asiou`: TOML, with quotes optional."""
    settings: Settings = {}
    for text in filter(str.strip, texts):
        name, _, value = map(str.strip, text.partition("="))
        try:
            parsed = tomllib.loads(f"value = {value}")["value"]
        except ValueError:
            parsed = value
        if name.partition(".")[0] == "box_loss":
            settings.setdefault("box_loss", {})[name.partition(".")[2] or "name"] = parsed
        else:
            settings[name] = parsed
    return settings


def parse_validation(text: str) -> float | list[str]:
    """A share such as `0.2` or `0`, or the names of clips."""
    is_share = re.fullmatch(r"0|0?\.\d+", text)
    return float(text) if is_share else [clip.strip() for clip in text.split(",")]


def make_plan(request: Request) -> Plan:
    file = read_settings("recipes", request.recipe)
    own = {name: v for name, v in request.settings.items() if name in Recipe.__dataclass_fields__}
    switches = {name: value for name, value in request.settings.items() if name not in own}
    counted_in_steps = {"epochs": 0} if "steps" in own or request.minutes else {}
    recipe = checked(Recipe, file.get("recipe", {}) | counted_in_steps | own)
    datasets = [open_dataset(source) for source in request.datasets]
    done = [sample for sample in datasets[0].samples if sample.done]
    if isinstance(request.validation, list):
        clips, known = request.validation, {s.clip for d in datasets for s in d.samples}
        if unknown := [clip for clip in clips if clip not in known]:
            raise NadirError(f"The data has no clip called {unknown[0]}.")
    else:
        clips = [] if datasets[0].scored_split else choose_clips(done, request.validation)
    members = (_grid if request.grid else _members)(request, file, switches)
    revisions = {str(dataset.source): dataset.revision for dataset in datasets}
    plan = Plan(members, revisions, recipe, clips, request.minutes)
    if not gather(plan).validation.samples and request.grid:
        raise NadirError("An ablation needs images to score on; set some clips aside.")
    return plan


def _members(request: Request, file: Settings, switches: Settings) -> list[Member]:
    members: list[Member] = []
    seed = file.get("seed", 0) if request.seed is None else request.seed
    for spec in request.models or file["models"]:
        fresh = spec in ARCHITECTURES and spec not in model_names()
        if spec in ARCHITECTURES and (fresh or request.scratch or file.get("scratch")):
            name, architecture, parent = spec, architecture_of(spec), None
        else:
            model = find_model(spec)
            if not model.card.architecture or model.kind == "onnx":
                raise NadirError(f"Nadir can run {model.name}, but trains only its own models.")
            name, architecture = model.name, model.card.architecture
            parent = None if request.scratch else model.source
        name = free_name(name, {member.name for member in members})
        architecture = changed(architecture, file.get("architecture", {}) | switches)
        members.append(
            Member(name, architecture, seed, parent, file.get("card", {}) | request.card)
        )
    return members


def _grid(request: Request, file: Settings, switches: Settings) -> list[Member]:
    """Variants always start from random weights: a trained parent would favour one of them."""
    grid = read_settings("grids", str(request.grid))
    if not grid.get("variant") or request.seeds < 1:
        raise NadirError("An ablation needs at least one [[variant]] and one seed.")
    base = architecture_of(next(iter(request.models), grid.get("model", "")))
    base = changed(base, file.get("architecture", {}) | switches)
    first = file.get("seed", 0) if request.seed is None else request.seed
    paper_dataset, members = file.get("paper_dataset", "VisDrone"), list[Member]()
    for seed in range(first, first + request.seeds):
        for variant in grid["variant"]:
            name = free_name(f"{variant['name']} seed {seed}", {m.name for m in members})
            architecture = changed(base, variant.get("architecture", {}))
            card = file.get("card", {}) | variant.get("card", {})
            figures = variant.get("paper", {}).get(paper_dataset, {})
            paper = {
                f"the paper's {name} ({grid['model']}, {paper_dataset})": v
                for name, v in figures.items()
            }
            members.append(Member(name, architecture, seed, None, card, variant["name"], paper))
    return members

"""From what a user asks for to a plan: recipe files, parents, and the clips to set aside."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from itertools import product
from pathlib import Path
from typing import Any

from backends.card import Card
from backends.common.errors import NadirError
from backends.common.validation import parse
from backends.registry import (
    ARCHITECTURES,
    Architecture,
    architecture_of,
    changed,
    config_of,
    is_oriented,
)
from studio.common.scales import AUTO
from studio.datasets.dataset import Dataset
from studio.datasets.splits import choose_clips, finished_parts
from studio.inference.grid import check_scale
from studio.training.few_images import (
    FEW_IMAGES_RECIPE,
    FEW_OBJECTS,
    few_images_scale,
    has_fewer_objects,
    has_none_to_spare,
    knows_them_upright,
)
from studio.training.object_sizes import object_sizes, training_scale
from studio.training.orientation import FREE_TURNS, has_turned_labels, with_orientation
from studio.training.plan import DatasetVersion, Member, Plan
from studio.training.recipe import Recipe
from studio.training.split import TrainValSplit, load_split
from studio.workspace.datasets import open_dataset
from studio.workspace.home import ASSETS, bundled, free_name
from studio.workspace.models import find_model, model_names, name_of_weights

Settings = dict[str, Any]
RECIPE_FIELDS = {each.name for each in fields(Recipe)}
USUAL_VALIDATION = 0.2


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
    validation: float | list[str] = USUAL_VALIDATION
    """The share of the clips to set aside, or the clips themselves."""
    seed: int | None = None
    grid: str | None = None
    seeds: int = 1
    card: Settings = field(default_factory=dict)
    """Settings for inference that replace the usual ones."""
    teacher: str | None = None
    """A trained model whose features all the others also learn to imitate."""


def as_on_card(request: Request, model: str) -> Request:
    """Train a model again from the start: its last recipe, for the steps of all its stages."""
    card = find_model(model).card
    if not card.stages:
        raise NadirError(f"The card of {card.name} holds no recipe; Nadir did not train it.")
    last = card.stages[-1]
    recipe = last.recipe | ({} if request.minutes else {"steps": card.steps})
    recipe.setdefault("scale", 1.0)
    # An older card lacks the values that were added since, and trained as their defaults say.
    recipe = {name: getattr(Recipe(), name) for name in FEW_IMAGES_RECIPE} | recipe
    recipe["oriented"] = is_oriented(card.architecture)
    if card.architecture.get("safpn"):
        recipe["offset_gain"] = config_of(card.architecture).offset_gain
    keeps_scale = request.settings.keys().isdisjoint({"scale", "size", "inputs", "source_tile"})
    return replace(
        request,
        models=[model],
        scratch=True,
        seed=recipe.pop("seed"),
        settings=recipe | request.settings,
        validation=last.validation_clips,
        card={"tile": card.tile, "nms_iou": card.nms_iou}
        | ({"scale": card.scale} if keeps_scale else {}),
        teacher=request.teacher or _teacher_on_card(card),
    )


def _teacher_on_card(card: Card) -> str | None:
    if not (teacher := card.stages[-1].teacher):
        return None
    if not (name := name_of_weights(teacher.weights_hash)):
        raise NadirError(
            f"{card.name} learned from {teacher.name} of {teacher.steps:,} steps, which is not in "
            "the library; name it, or another, with --teacher."
        )
    return name


def read_settings(kind: str, name: str) -> Settings:
    """Read one of the `recipes` or `grids`, bundled or a file, with any that it extends."""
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
    """Parse texts like `rate=0.001` or `box_loss=asiou`, as TOML whose quotes are optional."""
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
    """Parse a share such as `0.2` or `0`, or the names of clips."""
    is_share = re.fullmatch(r"0|0?\.\d+", text)
    return float(text) if is_share else [clip.strip() for clip in text.split(",")]


def make_plan(request: Request) -> Plan:
    file = read_settings("recipes", request.recipe)
    recipe_values = {k: v for k, v in request.settings.items() if k in RECIPE_FIELDS}
    switches = {k: v for k, v in request.settings.items() if k not in RECIPE_FIELDS}
    oriented = switches.pop("oriented", file.get("architecture", {}).pop("oriented", None))
    no_epochs = {"epochs": 0} if "steps" in recipe_values or request.minutes else {}
    values = file.get("recipe", {}) | no_epochs | recipe_values
    recipe = parse(Recipe, values | ({"scale": None} if values.get("scale") == AUTO else {}))
    check_scale(recipe.scale)
    if recipe.inputs == "letterbox" and recipe.scale not in (None, 1):
        raise NadirError("This recipe shrinks whole images to its size; leave out the scale.")
    members = (_grid if request.grid else _members)(request, file, switches)
    for member in members:
        parse(Card, {"name": member.name, "classes": []} | member.card)
    datasets = list({d.source: d for d in map(open_dataset, request.datasets)}.values())
    turned = any(map(has_turned_labels, datasets))
    members = with_orientation(members, oriented, turned and recipe.inputs == "crops")
    if "free_turns" not in values and any(is_oriented(member.architecture) for member in members):
        recipe = replace(recipe, free_turns=FREE_TURNS)
    versions = [DatasetVersion(str(d.source), d.revision, d.id) for d in datasets]
    clips = _validation_clips(request, datasets)
    plan = Plan(members, versions, recipe, clips, request.minutes, _teacher(request))
    split = load_split(plan)
    if request.grid and not split.validation.samples:
        raise NadirError("An ablation needs images to score on; set some clips aside.")
    is_few = (
        request.recipe == "quick"
        and has_fewer_objects(split.training, FEW_OBJECTS)
        and not knows_them_upright(_first_parent(plan), split.classes)
    )
    if is_few and recipe.inputs == "crops":
        plan = _for_few_images(plan, values, split)
    scale = recipe.scale or _chosen_scale(plan, split, is_few)
    return replace(plan, classes=split.classes, scale=scale, has_oriented_labels=turned)


def _teacher(request: Request) -> str | None:
    if not request.teacher:
        return None
    model = find_model(request.teacher)
    if model.kind != "checkpoint":
        raise NadirError(f"{request.teacher} cannot teach; a teacher must be a Nadir checkpoint.")
    return model.source


def _for_few_images(plan: Plan, given: Settings, split: TrainValSplit) -> Plan:
    """Change the values that the user left alone."""
    changes = {name: value for name, value in FEW_IMAGES_RECIPE.items() if name not in given}
    if plan.recipe.free_turns:
        changes.pop("free_turns", None)  # An oriented run has more of them.
    # Only a score can show that so weak a model finds an image's scale.
    fixed = {} if split.validation.samples else {"auto_scale": False}
    members = [replace(member, card=fixed | member.card) for member in plan.members]
    return replace(plan, recipe=replace(plan.recipe, **changes), members=members)


def _chosen_scale(plan: Plan, split: TrainValSplit, is_few: bool) -> float:
    """Choose one scale for all members, by the first one's parent. Zooms set by hand stand."""
    recipe = plan.recipe
    has_usual_zoom = (recipe.min_zoom, recipe.max_zoom) == (Recipe().min_zoom, Recipe().max_zoom)
    if recipe.inputs != "crops" or not has_usual_zoom:
        return 1.0
    choose = few_images_scale if is_few else training_scale
    return choose(object_sizes(split.training, split.classes), _first_parent(plan), recipe.size)


def _first_parent(plan: Plan) -> Card | None:
    parent = plan.members[0].parent
    return find_model(parent).card if parent else None


def _validation_clips(request: Request, datasets: list[Dataset]) -> list[str]:
    if isinstance(request.validation, list):
        known = {s.clip for d in datasets for s in [*d.samples, *finished_parts(d.samples)]}
        if unknown := [clip for clip in request.validation if clip not in known]:
            raise NadirError(f"The data has no clip called {unknown[0]}.")
        return request.validation
    if datasets[0].scored_split:
        return []
    parts = finished_parts(datasets[0].samples)
    may_keep_all = request.validation == USUAL_VALIDATION and not request.grid
    if may_keep_all and has_none_to_spare(parts):
        return []
    return choose_clips(parts, request.validation)


def _members(request: Request, file: Settings, switches: Settings) -> list[Member]:
    specs = request.models or file.get("models")
    if not specs:
        raise NadirError("The recipe names no models; choose one with --model.")
    members: list[Member] = []
    for spec in specs:
        name, architecture, parent = _starting_point(spec, request, file)
        member = Member(
            name=_member_name(name, members),
            architecture=changed(architecture, file.get("architecture", {}) | switches),
            seed=_first_seed(request, file),
            parent=parent,
            card=file.get("card", {}) | request.card,
        )
        members.append(member)
    return members


def _starting_point(
    spec: str, request: Request, file: Settings
) -> tuple[str, Architecture, str | None]:
    """Return a model's name, its architecture, and the weights to continue if there are any."""
    from_scratch = request.scratch or file.get("scratch") or spec not in model_names()
    if spec in ARCHITECTURES and from_scratch:
        return spec, architecture_of(spec), None
    model = find_model(spec)
    if not model.card.architecture or model.kind == "onnx":
        raise NadirError(f"Nadir can run {model.name}, but trains only its own models.")
    # The labels decide on the oriented head, and not the parent.
    upright = {key: value for key, value in model.card.architecture.items() if key != "oriented"}
    return model.name, upright, None if request.scratch else model.source


def _grid(request: Request, file: Settings, switches: Settings) -> list[Member]:
    """List each variant for each seed. None has a parent, which would favour one of them."""
    grid = read_settings("grids", str(request.grid))
    variants = grid.get("variant", [])
    if not variants or request.seeds < 1 or not all("name" in each for each in variants):
        raise NadirError("An ablation needs a seed, and at least one [[variant]] with a name.")
    base = architecture_of(next(iter(request.models), grid.get("model", "")))
    base = changed(base, file.get("architecture", {}) | switches)
    first_seed = _first_seed(request, file)
    paper_dataset = file.get("paper_dataset", "VisDrone")
    paper_setting = f"{grid.get('model')}, {paper_dataset}"
    members: list[Member] = []
    for seed, variant in product(range(first_seed, first_seed + request.seeds), variants):
        figures = variant.get("paper", {}).get(paper_dataset, {})
        values = {
            "name": _member_name(f"{variant['name']} seed {seed}", members),
            "architecture": changed(base, variant.get("architecture", {})),
            "seed": seed,
            "card": file.get("card", {}) | variant.get("card", {}),
            "variant": str(variant["name"]),
            "paper": {f"the paper's {k} ({paper_setting})": v for k, v in figures.items()},
        }
        members.append(parse(Member, values))
    return members


def _first_seed(request: Request, file: Settings) -> int:
    seed = file.get("seed", 0) if request.seed is None else request.seed
    if type(seed) is not int or seed < 0:
        raise NadirError(f"The seed must be a whole number from 0 up, not {seed}.")
    return seed


def _member_name(wanted: str, members: list[Member]) -> str:
    """Choose a name whose card takes the place of no other file in the run's folder."""
    return free_name(wanted, {"plan", "status", "table", *(member.name for member in members)})

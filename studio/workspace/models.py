"""Finding a model by name or path, and the user's own models in the library."""

import hashlib
import re
import shutil
import sys
from dataclasses import dataclass, replace
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path
from threading import Lock
from typing import Any

from cachetools import TTLCache, cached

from backends.card import Card, read_card, write_card
from backends.common.errors import NadirError, refuse_pickle
from backends.common.files import atomic_write, content_hash, write_text
from backends.common.sizes import PARAMETERS
from backends.registry import ARCHITECTURES
from studio.common.scales import AUTO, ScaleSetting
from studio.workspace.home import WEIGHTS, checked_name, free_name, home
from studio.workspace.names import GENERIC, name_from_path
from studio.workspace.run_store import changing_store

PLUGIN_GROUP = "nadir.detectors"
KINDS = {".safetensors": "checkpoint", ".onnx": "onnx", ".hf": "huggingface"}
"""In the library, a `.hf` file holds the name or folder of a Hugging Face model."""
HUB_NAME = re.compile(r"[\w][\w.-]*/[\w][\w.-]*")


@dataclass(frozen=True)
class Model:
    """Enough to list a model and to look up its saved predictions, without loading it."""

    card: Card
    kind: str
    """`checkpoint`, `onnx`, `huggingface` or `plugin`."""
    source: str
    """Its file, folder, hub name or entry point."""
    version: str
    """Changes whenever the weights do."""
    whole_image: bool = False
    """Each image is letterboxed into one input, as other tools validate."""
    thorough: bool = False
    """A mirrored, enlarged view is fused with the plain one."""
    own_card: Card | None = None
    """Once a scale is fixed, the card as it was before."""

    @property
    def name(self) -> str:
        return self.card.name

    @property
    def chooses_scale(self) -> bool:
        """Whether each image gets the scale that suits it, in place of the card's."""
        card = self.card
        return bool(card.auto_scale and card.scale and card.object_sizes and not self.own_card)

    @property
    def key(self) -> str:
        """Differs wherever the boxes could."""
        card = self.card
        parts: list[object] = [
            self.version,
            card.tile,
            card.shrinks_tiles,
            card.scale,
            card.nms_iou,
            card.candidates,
            self.whole_image,
            card.architecture,
        ]
        if self.chooses_scale:
            parts += [AUTO, card.object_sizes, card.metres_per_pixel, card.threshold]
        if self.thorough:
            parts.append("thorough")
        return hashlib.sha256(repr(tuple(parts)).encode()).hexdigest()[:16]

    def named(self, name: str) -> "Model":
        return replace(self, card=replace(self.card, name=name))

    def in_fast_mode(self) -> "Model":
        """Keep only a few confident boxes, as in the CBW-DETR paper."""
        return replace(self, card=replace(self.card, threshold=0.25, candidates=100))

    def untiled(self) -> "Model":
        return replace(self, card=replace(self.card, scale=None), whole_image=True)

    def scaled(self, scale: ScaleSetting) -> "Model":
        """Fix the scale, or with `auto` let it be chosen again. None changes nothing."""
        own = self.own_card or self.card
        if scale is None:
            return self
        if scale == AUTO:
            return replace(self, card=replace(self.card, scale=own.scale), own_card=None)
        return replace(self, card=replace(self.card, scale=float(scale)), own_card=own)

    def made_thorough(self, thorough: bool = True) -> "Model":
        return replace(self, thorough=thorough)


def _stored() -> dict[str, Path]:
    """The bundled models in the catalog's order, then the user's."""
    bundled = (WEIGHTS / f"{name}.safetensors" for name in ARCHITECTURES)
    files = [*bundled, *sorted((home() / "models").glob("[!.]*"))]
    return {f.stem: f for f in files if f.suffix in KINDS and f.with_suffix(".json").exists()}


@cached(TTLCache(1, ttl=10), key=lambda: tuple(sys.path), lock=Lock())
def _plugins() -> EntryPoints:
    """List the plug-ins. It reads every installed package's files, so a command does it once."""
    return entry_points(group=PLUGIN_GROUP)


def model_names() -> list[str]:
    """List the models that can detect."""
    return list(dict.fromkeys([*_stored(), *_plugins().names]))


def is_model(spec: str) -> bool:
    """Tell a model from a file or folder of predictions."""
    path = Path(spec).expanduser()
    if spec in model_names() or not path.exists():
        return True
    refuse_pickle(path)
    return (path / "config.json").exists() if path.is_dir() else path.suffix.lower() in KINDS


def find_model(spec: str) -> Model:
    path = Path(spec).expanduser()
    if file := _stored().get(spec):
        card = replace(read_card(file.with_suffix(".json")), name=spec)
        if file.suffix == ".hf":
            return _with_own_card(_huggingface(file.read_text(encoding="utf-8")), card)
        return Model(card, KINDS[file.suffix], str(file), content_hash(file))
    if spec in _plugins().names:
        from backends.runtimes.plugin import plugin_card

        point = _plugins()[spec]
        card, version = plugin_card(point)
        return Model(card, "plugin", point.value, version)
    refuse_pickle(path)
    if path.is_file():
        model = _from_file(path.resolve())
        return model.named(name_from_path(path)) if GENERIC.fullmatch(model.name) else model
    if (path / "config.json").exists():
        return _huggingface(str(path.resolve()))
    if spec in ARCHITECTURES:
        raise NadirError(f"{spec} has no trained weights yet; train it with `nadir train`.")
    # `runs/typo` is a missing path, and no reason to ask the hub.
    if (
        HUB_NAME.fullmatch(spec)
        and not path.parent.exists()
        and path.suffix not in (".json", *KINDS)
    ):
        return _huggingface(spec)
    raise NadirError(f"{spec} is no file and no model; choose from {', '.join(model_names())}.")


def name_of_weights(weights_hash: str) -> str | None:
    """Find the library's name for a checkpoint, by the content hash of its weights."""
    checkpoints = {name: file for name, file in _stored().items() if file.suffix == ".safetensors"}
    return next((name for name, f in checkpoints.items() if content_hash(f) == weights_hash), None)


def _from_file(path: Path) -> Model:
    if path.suffix.lower() == ".onnx":
        from backends.runtimes.onnx_import import onnx_card

        return Model(onnx_card(path), "onnx", str(path), content_hash(path))
    if path.suffix.lower() != ".safetensors":
        raise NadirError(f"{path.name} is not a model; use a .safetensors or an .onnx file.")
    return Model(read_card(path.with_suffix(".json")), "checkpoint", str(path), content_hash(path))


def _with_own_card(model: Model, card: Card) -> Model:
    """Give a Hugging Face model the library's card, but the input that its source asks for now."""
    card = replace(
        card,
        tile=model.card.tile,
        shrinks_tiles=model.card.shrinks_tiles,
        architecture=model.card.architecture,
    )
    return replace(model, card=card)


def _huggingface(source: str) -> Model:
    from backends.runtimes.huggingface import hub_card

    card, version = hub_card(source)
    return Model(card, "huggingface", source, version)


def catalogue() -> list[dict[str, Any]]:
    """Every model, trained or not, as `nadir models --json` prints it."""
    rows = {
        name: {"name": name, "parameters": PARAMETERS[name], "trained": False}
        for name in ARCHITECTURES
    }
    for name in model_names():
        model = find_model(name)
        card = model.card
        rows[name] = {
            "name": name,
            "parameters": card.parameters,
            "trained": True,
            "kind": model.kind,
            "classes": card.classes,
            "tile": card.tile,
            "scale": card.scale,
            "chooses_scale": model.chooses_scale,
            "threshold": card.threshold,
            "steps": card.steps,
            "scores": card.scores,
        }
    return list(rows.values())


def add_model(spec: str, name: str = "") -> str:
    """Copy a model's file into the library, or note where a Hugging Face model is."""
    model = find_model(spec)
    if model.kind == "plugin":
        return model.name
    name = free_name(name or _library_name(model), {*model_names(), *ARCHITECTURES})
    suffix = next(suffix for suffix, kind in KINDS.items() if kind == model.kind)
    target = home() / "models" / f"{name}{suffix}"
    if model.kind == "huggingface":
        write_text(target, model.source)
    else:
        with atomic_write(target) as draft:
            shutil.copyfile(model.source, draft)
    # The card comes last, since it is what makes the model appear.
    write_card(replace(model.card, name=name), target.with_suffix(".json"))
    return name


def _library_name(model: Model) -> str:
    return model.name.rpartition("/")[2] if model.kind == "huggingface" else model.name


def rename_model(name: str, new_name: str) -> None:
    """Rename one of the user's models. Its runs follow it."""
    file = _own_file(name)
    new_name = checked_name(new_name)
    with changing_store() as store:
        taken = (*model_names(), *ARCHITECTURES, *(run.name for run in store.runs.values()))
        if new_name.casefold() in map(str.casefold, taken):
            raise NadirError(f"A model or run is already called {new_name}; choose another name.")
        add_model(name, new_name)
        for run in store.runs.values():
            if run.source == name:
                run.source = new_name
        former = [old for old, present in store.renamed_models.items() if present == name]
        store.renamed_models |= dict.fromkeys([*former, name], new_name)
    # The old copy goes last, so that after a kill every run still has its model.
    _delete(file)


def remove_model(name: str) -> None:
    """Delete the library's copy of a model and its runs, never the file that it came from."""
    file = _own_file(name)
    with changing_store() as store:
        store.runs = {key: run for key, run in store.runs.items() if run.source != name}
        store.renamed_models = {
            old: present
            for old, present in store.renamed_models.items()
            if name not in (old, present)
        }
    _delete(file)


def is_own_model(name: str) -> bool:
    """Tell a model that the user added or trained from a bundled one or a plug-in."""
    file = _stored().get(name)
    return file is not None and file.parent != WEIGHTS


def _own_file(name: str) -> Path:
    if not is_own_model(name):
        raise NadirError(
            f"{name} is not one of your own models, so it cannot be renamed or removed."
        )
    return _stored()[name]


def _delete(file: Path) -> None:
    file.with_suffix(".json").unlink()
    file.unlink()

"""What the pickers offer, what a typed entry means, and the choice that follows from a change."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from backends.common.errors import NadirError
from backends.registry import DEFAULT_PAIR
from studio.ui.access import ACCESS
from studio.ui.choice import (
    NO_MODEL,
    SIDES,
    VIDEOS,
    Choice,
    dataset_names,
    permitted,
)
from studio.workspace.datasets import SAMPLE, present_name
from studio.workspace.models import HUB_NAME, model_names
from studio.workspace.runs import Run, all_runs, find_run, save_run
from studio.workspace.uploads import video_names


def changed(before: Choice, changes: dict[str, Any]) -> tuple[Choice, list[str]]:
    """Apply changes to a choice. Returns the nearest choice that exists, and what was not found.

    `thresholds` and `options` are merged, and None removes one. Whatever belonged to a dataset,
    an image or a run goes when that is replaced.
    """
    before = after_renames(before)
    plain = {name: v for name, v in changes.items() if name not in ("thresholds", "options")}
    wanted = replace(before, **plain)
    choice, missing = _existing(wanted, asks_for_image="image" in plain or "dataset" not in plain)
    dropped: dict[str, Any] = {}
    if choice.dataset != before.dataset:
        dropped |= {"split": "", "group_by": ""}
    if (choice.dataset, choice.image) != (before.dataset, before.image):
        dropped |= {"focus": {}}
    replaced = [side for side in SIDES if getattr(before, side) not in ("", getattr(choice, side))]
    kept = {side: value for side, value in before.thresholds.items() if side not in replaced}
    choice = replace(
        choice,
        **{name: value for name, value in dropped.items() if name not in plain},
        thresholds=_merged(kept, changes.get("thresholds", {})),
        options=_merged(before.options, changes.get("options", {})),
    )
    return choice, missing


def after_renames(choice: Choice) -> Choice:
    """Give the same choice, by the dataset's present name and the runs' ids."""
    specs = {side: getattr(choice, side) for side in SIDES}
    ids = {side: spec and (find_run(spec).id or spec) for side, spec in specs.items()}
    return replace(choice, dataset=present_name(choice.dataset), a=ids["a"], b=ids["b"])


def _merged(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in (old | new).items() if value not in (None, "")}


def _existing(wanted: Choice, asks_for_image: bool) -> tuple[Choice, list[str]]:
    missing = []
    dataset = wanted.dataset
    if dataset not in dataset_names():
        missing.append(f"The library has no dataset called {dataset}, so the sample is shown.")
        dataset = SAMPLE
    images = images_of(dataset)
    image = wanted.image
    if images and image not in images:
        if image and asks_for_image and not missing:
            missing.append(f"{dataset} has no image called {image}, so its first is shown.")
        image = images[0]
    ids = {}
    for side, usual in zip(SIDES, DEFAULT_PAIR, strict=True):
        spec = getattr(wanted, side) or usual
        ids[side] = spec if (side, spec) == ("b", NO_MODEL) else find_run(spec).id
        if not ids[side]:
            missing.append(f"The run {spec} is not in the library, so {side.upper()} is {usual}.")
            ids[side] = usual
    return replace(wanted, dataset=dataset, image=image, a=ids["a"], b=ids["b"]), missing


def images_of(dataset: str) -> list[str]:
    """List a dataset's images. One that cannot be read has none, and its screen says why."""
    try:
        return (
            video_names() if dataset == VIDEOS else list(Choice(dataset).browse_dataset().by_name)
        )
    except NadirError:
        return []


def offers() -> dict[str, dict[str, Any]]:
    """List each picker's entries, as arguments for `gr.update`."""
    runs = [(run.name, run.id) for run in readable_runs()]
    return {
        "dataset": {"choices": dataset_names()},
        "a": {"choices": runs},
        "b": {"choices": [*runs, (NO_MODEL, NO_MODEL)]},
    }


def entry_for(picker: str, text: str) -> str:
    """Find the entry that was picked or typed. Anything else is refused, and never guessed at."""
    if picker == "dataset":
        return _named(text, dataset_names(), f"The library has no dataset called {text}.")
    return text if (picker, text) == ("b", NO_MODEL) else _run_typed(text).id


def _named(text: str, names: list[str], refusal: str) -> str:
    if text in names:
        return text
    holding = [name for name in names if text.strip().casefold() in name.casefold()]
    if len(holding) > 1:
        raise NadirError(
            f"{len(holding):,} names hold {text}, such as {holding[0]} and {holding[1]}; "
            "type more of it."
        )
    if not holding:
        raise NadirError(refusal)
    return holding[0]


def _run_typed(text: str) -> Run:
    """Find a run by its id or name. A path or a Hugging Face name becomes a stored run."""
    # Windows puts quotes around a copied path.
    text = text.strip().strip('"')
    run = permitted(find_run(text))
    if run.id:
        return run
    path = Path(text).expanduser()
    if path.exists():
        run = replace(run, source=str(path.resolve()))
    elif not HUB_NAME.fullmatch(text):
        raise NadirError(f"No model, run or file is called {text}; choose one from the list.")
    if run.is_model:
        run.model()
    return next((r for r in all_runs() if r.source == run.source), None) or save_run(run)


def readable_runs() -> list[Run]:
    """List the runs whose files the page may read."""
    models = model_names()
    return [
        run
        for run in all_runs()
        if run.source in models
        or HUB_NAME.fullmatch(run.source)
        or ACCESS.may_read(Path(run.source))
    ]

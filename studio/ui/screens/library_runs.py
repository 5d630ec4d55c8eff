"""The Library's runs: their names and settings, and adding and removing predictions."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import gradio as gr

from backends.card import Card, read_card
from backends.common.errors import NadirError
from studio.common.progress import Progress
from studio.common.words import counted
from studio.inference.grid import check_scale
from studio.ui.choice import Choice, permitted
from studio.ui.frame import Frame
from studio.ui.pickers import readable_runs
from studio.ui.widgets import Widget, tell
from studio.ui.work import Updates
from studio.workspace.home import WEIGHTS, home
from studio.workspace.models import is_own_model, model_names
from studio.workspace.runs import Run, all_runs, edit_run, import_predictions, remove_run

Event = dict[str, Any]
MODEL_COLUMNS = ("From", "Finds", "Parameters", "AP50")
RUN_COLUMNS = ("What", "Settings")
NAMED_CLASSES = 4


def build(frame: Frame) -> None:
    with gr.Row(elem_classes="section"):
        gr.Markdown("## Runs")
        upload = gr.UploadButton("Add predictions: zips, JSON or text files", file_count="multiple")
    run_table(frame, "runs", of_models=False)

    def uploaded(progress: Progress, choice: Choice, files: list[str]) -> Updates:
        progress("Adding the predictions", 0, 0)
        runs = import_predictions(list(map(Path, files)))
        tell(f"Added {', '.join(run.name for run in runs)}.")
        return frame.go()

    frame.act([upload.upload], uploaded, [upload])


def run_table(frame: Frame, name: str, of_models: bool) -> None:
    """Make the table of the models' own runs, or of all other runs."""
    table = Widget("runs", name, ("save", "remove"))

    def show(progress: Progress, choice: Choice) -> Updates:
        runs = readable_runs()
        rows = [_row(run, runs) for run in runs if run.is_models_own == of_models]
        return table.showing(rows=rows, columns=MODEL_COLUMNS if of_models else RUN_COLUMNS)

    def saved(progress: Progress, choice: Choice, event: Event) -> Updates:
        before = _listed(event)
        settings = _settings(event)
        permitted(replace(before, **settings))
        after = edit_run(before, str(event["name"]), **settings)
        tell(f"{after.name} is saved.")
        is_renamed_model = before.is_models_own and after.is_models_own
        return frame.go(**(_instead(choice, {before.id}, after.id) if is_renamed_model else {}))

    def removed(progress: Progress, choice: Choice, event: Event) -> Updates:
        run = _listed(event)
        gone = {run.id, *(each.id for each in _dependants(run, all_runs()))}
        remove_run(run.id)
        tell(f"{run.name} has left the library.")
        return frame.go(**_instead(choice, gone, model_names()[0]))

    frame.fill(table, [frame.shown("library")], show)
    frame.act([table.component.save], saved)
    frame.act([table.component.remove], removed)


def _row(run: Run, runs: list[Run]) -> dict[str, Any]:
    return {
        "id": run.id,
        "name": run.name,
        "cells": _model_cells(run) if run.is_models_own else _run_cells(run),
        "is_model": run.is_model,
        "hint": "Other settings make a new run beside this one." if run.is_models_own else "",
        "removal": _removal(run, runs),
        "scale": run.scale,
        "whole_image": run.whole_image,
        "thorough": run.thorough,
        "classes": run.classes,
        "group": run.group,
    }


def _model_cells(run: Run) -> list[str]:
    origin = "You" if is_own_model(run.source) else "Installed"
    if not (card := _stored_card(run.source)):
        return [origin, "", "", ""]
    others = len(card.classes) - NAMED_CLASSES
    finds = ", ".join(card.classes[:NAMED_CLASSES]) + (f" and {others} more" if others > 0 else "")
    size = f"{card.parameters / 1e6:.1f} M" if card.parameters else ""
    return [origin, finds, size, next(map(_stated_score, card.scores), "")]


def _stated_score(score: dict[str, Any]) -> str:
    """Give an AP50 with its protocol, since VisDrone's lies well above a paper's mean."""
    from studio.evaluation.protocols import PROTOCOLS

    protocol = PROTOCOLS.get(score.get("protocol", ""))
    method = f" ({protocol.title} protocol)" if protocol else ""
    return f"{score['metrics']['AP50']:.1f}{method} on {score['dataset']}"


def _stored_card(name: str) -> Card | None:
    """Read a model's card without opening the model, which for some takes seconds."""
    for folder in (home() / "models", WEIGHTS):
        with suppress(NadirError, OSError):
            return read_card(folder / f"{name}.json")
    return None


def _run_cells(run: Run) -> list[str]:
    group = f"a seed of {run.group}" if run.group else ""
    what = Path(run.source).name if run.is_model else "Predictions"
    return [what, ", ".join(filter(None, [run.settings, group]))]


def _removal(run: Run, runs: list[Run]) -> str:
    """Say what removing a run would delete, or nothing if it cannot be removed."""
    if not run.is_model:
        return "This deletes the library's copy of its predictions, and none of your own files."
    if not run.is_models_own:
        return "This deletes only its name and settings."
    if not is_own_model(run.source):
        return ""
    others = _dependants(run, runs)
    also = f" and {counted(len(others), 'other run')} of it" if others else ""
    return f"This deletes the library's copy of the model{also}, and none of your own files."


def _dependants(run: Run, runs: list[Run]) -> list[Run]:
    return [each for each in runs if run.is_models_own and each.source == run.id and each != run]


def _listed(event: Event) -> Run:
    """Find a run by its id alone, so that a stale tab cannot reach one that took its name."""
    for run in all_runs():
        if run.id == event["id"]:
            return permitted(run)
    raise NadirError("That run has been renamed or removed in another tab; reload the page.")


def _settings(event: Event) -> dict[str, Any]:
    scale = None if event["scale"] is None else float(event["scale"])
    check_scale(scale)
    return {
        "scale": scale,
        "whole_image": bool(event["whole_image"]),
        "thorough": bool(event["thorough"]),
        "classes": str(event["classes"]).strip(),
        "group": str(event["group"]).strip(),
    }


def _instead(choice: Choice, old_ids: set[str], new_id: str) -> dict[str, str]:
    return {side: new_id for side in "ab" if getattr(choice, side) in old_ids}

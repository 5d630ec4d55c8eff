"""Evaluate's settings. The form is filled apart from the scores, which may fail."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import gradio as gr
from pydantic import BaseModel

from backends.common.errors import NadirError
from studio.common.progress import Progress
from studio.formats.parse_numbering import parse_numbering
from studio.ui.choice import SIDES, Choice, permitted
from studio.ui.frame import Frame
from studio.ui.widgets import tell
from studio.ui.work import Updates
from studio.workspace.datasets import remember_mapping
from studio.workspace.runs import Run, import_predictions, save_run

PROTOCOLS = [
    ("The dataset's own", ""),
    ("VisDrone", "visdrone"),
    ("DOTA", "dota"),
    ("COCO", "coco"),
]
GEOMETRIES = [
    ("Oriented, if all boxes are", ""),
    ("Oriented", "oriented"),
    ("Upright", "hull"),
]
USUAL_SPLIT = ("The dataset's own", "")


class Stored(BaseModel):
    """The stored settings that the form was filled with."""

    owners: tuple[str, str, str]
    """The dataset and the two runs."""
    mapping: str
    classes: dict[str, str]

    @classmethod
    def of(cls, choice: Choice) -> "Stored":
        classes = {side: run.classes for side, run in _imported_runs(choice).items()}
        owners = (choice.dataset, choice.a, choice.b)
        return cls(owners=owners, mapping=choice.mapping, classes=classes)


def build(frame: Frame) -> None:
    with gr.Row():
        protocol = gr.Dropdown(
            PROTOCOLS, value="", label="Protocol", info="Any works on any dataset."
        )
        split = gr.Dropdown(
            [USUAL_SPLIT],
            value="",
            label="Split",
            info="The images to score.",
            allow_custom_value=True,
        )
        geometry = gr.Dropdown(
            GEOMETRIES, value="", label="Geometry", info="Upright is the box around a turned one."
        )
        group_by = gr.Textbox(
            label="Clips",
            info="Images that are alike, such as one flight's, count once in a verdict.",
            placeholder="folder, image, or a pattern",
        )
        mapping = gr.Textbox(
            label="Class mapping",
            info="Remembered for this dataset.",
            placeholder="person=pedestrian,people; motorcycle=motor",
            scale=2,
        )
    with gr.Row():
        numbers = {
            side: gr.Textbox(
                label=f"Class numbers of {side.upper()}", placeholder="a,b,c  or  1=a,2=b"
            )
            for side in SIDES
        }
        apply = gr.Button("Apply", variant="primary")
        upload = gr.UploadButton(
            "Add predictions: zips, JSON files or text files", file_count="multiple"
        )
    filled_with = gr.Textbox(visible=False)

    def show(progress: Progress, choice: Choice) -> Updates:
        imported = _imported_runs(choice)
        return {
            filled_with: Stored.of(choice).model_dump_json(),
            protocol: _listed(choice.protocol, PROTOCOLS),
            geometry: _listed(choice.options.get("geometry", ""), GEOMETRIES),
            split: gr.update(
                choices=[USUAL_SPLIT, *((name, name) for name in _splits(choice))],
                value=choice.split,
            ),
            group_by: choice.group_by,
            mapping: choice.mapping,
            **{box: _numbers_box(imported.get(side)) for side, box in numbers.items()},
        }

    def applied(progress: Progress, choice: Choice, filled: str, *form: str | None) -> Updates:
        before = Stored.model_validate_json(filled) if filled else None
        if not before or before.owners != (choice.dataset, choice.a, choice.b):
            raise NadirError("The settings of this choice are still loading; apply them again.")
        values = [(value or "").strip() for value in form]
        chosen_protocol, chosen_split, shapes, clips, rules, *classes = values
        if chosen_split and chosen_split not in _splits(choice):
            raise NadirError(f"{choice.dataset} has no split called {chosen_split}.")
        store_settings(choice, before, rules, dict(zip(SIDES, classes, strict=True)))
        return frame.go(
            protocol=chosen_protocol,
            split=chosen_split,
            group_by=clips,
            options={"geometry": shapes},
        )

    def uploaded(progress: Progress, choice: Choice, files: list[str]) -> Updates:
        progress("Reading the predictions", 0, 0)
        runs = import_predictions(list(map(Path, files)))
        if len(runs) == 1:
            return frame.go(b=runs[0].id)
        tell(f"Added {', '.join(run.name for run in runs)}. The first two are A and B.")
        return frame.go(a=runs[0].id, b=runs[1].id)

    texts = [group_by, mapping, *numbers.values()]
    fields = [filled_with, protocol, split, geometry, *texts]
    frame.act([frame.shown("evaluate")], show, outputs=fields, repeatable=True)
    frame.act([apply.click, *(text.submit for text in texts)], applied, fields)
    frame.act([upload.upload], uploaded, [upload])


def store_settings(choice: Choice, before: Stored, mapping: str, classes: dict[str, str]) -> None:
    """Store the dataset's mapping and each imported run's class numbers: all, or none.

    A field that still holds what it was filled with is left alone, as another tab may have set it.
    """
    from studio.workflows.scoring import check_mapping

    renumbered = {
        side: permitted(replace(run, classes=classes[side]))
        for side, run in _imported_runs(choice).items()
        if classes[side] != before.classes.get(side, "")
    }
    for run in renumbered.values():
        if run.classes:
            parse_numbering(run.classes)
    is_remapped = mapping != before.mapping.strip()
    if is_remapped:
        runs = list((choice.runs | renumbered).values())
        check_mapping(choice.open_dataset(), runs, mapping, remembered=choice.mapping)
    for run in renumbered.values():
        save_run(run)
    if is_remapped:
        remember_mapping(choice.dataset, mapping)


def _listed(value: str, entries: list[tuple[str, str]]) -> str:
    return value if value in dict(entries).values() else ""


def _imported_runs(choice: Choice) -> dict[str, Run]:
    with suppress(NadirError):
        return {side: run for side, run in choice.runs.items() if not run.is_model}
    return {}


def _splits(choice: Choice) -> list[str]:
    with suppress(NadirError):
        named = sorted({sample.split for sample in choice.browse_dataset().samples} - {""})
        return [*named, "all"] if named else []
    return []


def _numbers_box(run: Run | None) -> dict[str, Any]:
    info = f"Kept with {run.name}." if run else "Only for YOLO or COCO predictions."
    return gr.update(value=run.classes if run else "", interactive=bool(run), info=info)

"""Annotate: the label editor, its review queue, and export."""

import secrets
from contextlib import suppress

import gradio as gr

from backends.common.errors import NadirError
from studio.common.palette import CLASS_COLOURS
from studio.common.progress import Progress
from studio.formats.export import export_dataset
from studio.formats.writers import LABEL_WRITERS
from studio.ui.choice import Choice, run_title
from studio.ui.downloads import download_folder, file_name, zipped
from studio.ui.frame import Frame
from studio.ui.widgets import Widget
from studio.ui.work import Updates

MOST_NOTES = 8


def build(frame: Frame) -> None:
    editor = Widget("editor/editor", "editor", ("open", "review"))
    with gr.Row(equal_height=True):
        formats = [(_title(name), name) for name in LABEL_WRITERS]
        format = gr.Dropdown(formats, value="coco", label="Export the done images as")
        share = gr.Slider(0, 0.5, 0, step=0.05, label="Share of the clips for validation")
        export_button = gr.Button("Export")

    def show(progress: Progress, choice: Choice) -> Updates:
        dataset = choice.browse_dataset()
        return editor.showing(
            source=str(dataset.source),
            image=dataset.sample(choice.image).name,
            focus=choice.focus,
            palette=CLASS_COLOURS,
            # The image's files may have changed, although the choice has not.
            nonce=secrets.token_hex(4),
            **_proposer(choice),
        )

    def review(progress: Progress, choice: Choice) -> Updates:
        from studio.annotation.review import review_queue

        runs = list({run.id: run for run in choice.runs.values()}.values())
        queue = review_queue(choice.open_dataset(), runs, choice.mapping, progress)
        return editor.showing(review=queue, nonce=secrets.token_hex(4))

    def export(progress: Progress, choice: Choice, name: str, validation: float) -> Updates:
        dataset = choice.open_dataset()
        progress("Exporting", 0, 0)
        revision = f"revision {dataset.revision}" if dataset.revision else ""
        folder = download_folder() / file_name(dataset.name, revision, name)
        result = export_dataset(dataset, name, folder, validation)
        notes = [*result.losses, *result.skipped]
        if (more := len(notes) - MOST_NOTES) > 0:
            notes[MOST_NOTES:] = [f"And {more:,} more; the Library lists unreadable files."]
        return frame.save(zipped(folder), notes)

    frame.fill(editor, [frame.shown("annotate")], show)
    frame.act([editor.component.review], review, outputs=[editor.component])
    frame.act([export_button.click], export, [format, share])
    frame.opens(editor)


def _title(format: str) -> str:
    return getattr(LABEL_WRITERS[format], "TITLE", format.upper())


def _proposer(choice: Choice) -> dict[str, str]:
    """Name the run that proposes labels: B, or A if B is no model. Labelling needs neither."""
    with suppress(NadirError):
        for run in reversed(choice.runs.values()):
            if run.is_model:
                return {"run": run.id, "model": run_title(run)}
    return {}

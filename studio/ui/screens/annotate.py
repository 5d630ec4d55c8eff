"""Annotate: the label editor, its review queue, and export."""

import secrets

import gradio as gr

from studio.common.palette import CLASS_COLOURS
from studio.common.progress import Progress
from studio.common.words import counted
from studio.formats.export import export_dataset
from studio.formats.writers import LABEL_WRITERS
from studio.ui.choice import NO_MODEL, Choice
from studio.ui.downloads import download_folder, zipped
from studio.ui.frame import Frame
from studio.ui.pictures import file_url
from studio.ui.studies import study_of
from studio.ui.widgets import Widget, download_link, panel, paragraph
from studio.ui.work import Updates
from studio.workspace.home import free_name

TITLES = {
    "visdrone": "VisDrone",
    "coco": "COCO",
    "yolo": "YOLO",
    "voc": "Pascal VOC",
    "dota": "DOTA",
}


def build(frame: Frame) -> None:
    editor = Widget("editor/editor", "editor", ("open", "review"))
    with gr.Accordion("Export the done images", open=False), gr.Row(equal_height=True):
        format = gr.Dropdown(
            [(TITLES[name], name) for name in LABEL_WRITERS], value="coco", label="Format"
        )
        share = gr.Slider(0, 0.5, 0, step=0.05, label="Share of the clips for validation")
        prepare, link = gr.Button("Export"), panel("export-download")

    def show(progress: Progress, choice: Choice) -> Updates:
        return editor.showing(
            source=str(choice.open_dataset().source),
            image=choice.sample.name,
            focus=choice.focus,
            model=choice.a if choice.b == NO_MODEL else choice.b,
            scale=choice.scale,
            palette=CLASS_COLOURS,
        )

    def review(progress: Progress, choice: Choice) -> Updates:
        from studio.annotation.review import review_queue

        return editor.showing(
            queue=review_queue(study_of(choice, progress)), nonce=secrets.token_hex(4)
        )

    def export(progress: Progress, choice: Choice, name: str, validation: float) -> Updates:
        dataset = choice.open_dataset()
        progress("Exporting", 0, 0)
        folder = download_folder() / free_name(f"{dataset.name}-{name}", set())
        result = export_dataset(dataset, name, folder, validation)
        anchor = download_link(
            file_url(zipped(folder)), f"Save {counted(result.images, 'image')} as a zip"
        )
        return {link: anchor + "".join(map(paragraph, [*result.losses, *result.skipped]))}

    frame.fill(editor, [frame.shown("annotate")], show)
    frame.act([editor.component.review], review, outputs=[editor.component])
    frame.act([prepare.click], export, [format, share], [link])
    frame.opens(editor)

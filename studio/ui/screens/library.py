"""Library: datasets, models, runs and disk use."""

import gradio as gr

from studio.common.progress import Progress
from studio.ui.choice import Choice
from studio.ui.frame import Frame
from studio.ui.screens import library_datasets, library_models, library_runs
from studio.ui.widgets import Widget, render
from studio.ui.work import Updates
from studio.workspace.home import home
from studio.workspace.usage import clear_cache, disk_use


def build(frame: Frame) -> None:
    with gr.Column(elem_id="library"):
        library_datasets.build(frame)
        library_models.build(frame)
        library_runs.build(frame)
        with gr.Row(elem_classes="extras"):
            _build_disk_use(frame)


def _build_disk_use(frame: Frame) -> None:
    with gr.Accordion("Disk use", open=False) as disk:
        usage = Widget("sheet", "disk-use")
        clear = gr.Button("Clear saved predictions and videos")

    def measured(progress: Progress, choice: Choice) -> Updates:
        rows = [{"part": part, "MB": size} for part, size in disk_use().items()]
        return usage.showing(html=render("table.html", rows=rows, caption=f"In {home()}"))

    def cleared(progress: Progress, choice: Choice) -> Updates:
        clear_cache()
        return measured(progress, choice)

    frame.fill(usage, [disk.expand], measured)
    frame.fill(usage, [clear.click], cleared)

"""The Library's datasets: add, rename and remove them, and see what the workspace holds."""

from pathlib import Path

import gradio as gr

from backends.common.errors import NadirError
from studio.common.progress import Progress
from studio.ui.access import ACCESS
from studio.ui.choice import Choice
from studio.ui.frame import Frame
from studio.ui.widgets import Widget, render, tell
from studio.ui.work import Updates
from studio.workspace.datasets import (
    SAMPLE,
    add_dataset,
    is_own_copy,
    library,
    locate,
    own_entry,
    remove_dataset,
    rename_dataset,
)
from studio.workspace.download import SPLITS, download_visdrone
from studio.workspace.home import home
from studio.workspace.uploads import keep_media
from studio.workspace.usage import clear_cache, disk_use


def build(frame: Frame) -> None:
    gr.Markdown("## Datasets")
    facts = Widget("sheet", "dataset-facts")
    with gr.Row(equal_height=True):
        path = gr.Textbox(
            label="A folder, COCO JSON or data.yaml",
            scale=3,
            elem_id="dataset-path",
        )
        add = gr.Button("Add the folder")
        archive = gr.UploadButton("Add a zip", file_types=[".zip"])
    with gr.Row(equal_height=True):
        info = "For non-commercial use. The bundled weights have never seen test-dev."
        split = gr.Dropdown(list(SPLITS), label="VisDrone split", info=info, scale=3)
        fetch = gr.Button("Download")
    with gr.Accordion("Look for duplicates and faulty labels", open=False):
        check = gr.Button("Check the chosen dataset")
        findings = Widget("sheet", "dataset-findings")
    with gr.Accordion("Sample frames from a video", open=False), gr.Row(equal_height=True):
        target = gr.Textbox("Frames", label="Into the dataset")
        seconds = gr.Number(1, minimum=0.01, label="Seconds between frames")
        video = gr.UploadButton("Choose a video", elem_id="sample-video")
    with gr.Accordion("Rename or remove the chosen dataset", open=False), gr.Row(equal_height=True):
        new_name = gr.Textbox(label="New name of the dataset", scale=3)
        rename = gr.Button("Rename dataset")
        remove = gr.Button("Remove dataset", variant="stop")
    with gr.Accordion("Disk use", open=False) as disk:
        usage = Widget("sheet", "disk-use")
        clear = gr.Button("Clear saved predictions and videos")

    def show(progress: Progress, choice: Choice) -> Updates:
        entries = [entry for entry in library().values() if ACCESS.may_read(Path(entry.path))]
        try:
            about = {"dataset": choice.browse_dataset(), "problem": ""}
        except NadirError as error:
            about = {"dataset": None, "problem": str(error)}
        missing = [entry.name for entry in entries if not Path(entry.path).exists()]
        return facts.showing(
            html=render("datasets.html", entries=entries, missing=missing, **about)
        )

    def added(progress: Progress, choice: Choice, source: str) -> Updates:
        # Windows puts quotes around a copied path.
        if not (source := (source or "").strip().strip('"')):
            raise NadirError("Type the path of a dataset's folder first.")
        return frame.go(dataset=_add(ACCESS.readable(Path(source)), progress)) | {path: ""}

    def unpacked(progress: Progress, choice: Choice, file: str) -> Updates:
        return frame.go(dataset=_add(Path(file), progress))

    def downloaded(progress: Progress, choice: Choice, name: str) -> Updates:
        return frame.go(dataset=download_visdrone(name, progress))

    def sampled(progress: Progress, choice: Choice, file: str, every: float, name: str) -> Updates:
        from studio.annotation.frames import sample_frames

        return frame.go(
            dataset=sample_frames(keep_media(Path(file)), every or 0, name, progress),
        )

    def renamed(progress: Progress, choice: Choice, name: str) -> Updates:
        rename_dataset(choice.dataset, name or "")
        return frame.go(dataset=name.strip())

    def removed(progress: Progress, choice: Choice) -> Updates:
        remove_dataset(choice.dataset)
        tell(f"{choice.dataset} has left the library.")
        return frame.go(dataset=SAMPLE)

    def checked(progress: Progress, choice: Choice) -> Updates:
        from studio.workflows.checking import check_dataset

        found = check_dataset(choice.open_dataset(), progress)
        return findings.showing(html=render("findings.html", findings=found))

    def measured(progress: Progress, choice: Choice) -> Updates:
        rows = [{"part": part, "MB": size} for part, size in disk_use().items()]
        return usage.showing(html=render("table.html", rows=rows, caption=f"In {home()}"))

    def cleared(progress: Progress, choice: Choice) -> Updates:
        clear_cache()
        return measured(progress, choice)

    frame.fill(facts, [frame.shown("library")], show)
    frame.act([add.click, path.submit], added, [path], [path])
    frame.act([archive.upload], unpacked, [archive])
    frame.act([fetch.click], downloaded, [split])
    frame.act([video.upload], sampled, [video, seconds, target])
    frame.act([rename.click], renamed, [new_name])
    frame.confirm([remove.click], _removal_question, "Remove", removed)
    frame.fill(findings, [check.click], checked)
    frame.fill(usage, [disk.expand], measured)
    frame.fill(usage, [clear.click], cleared)


def _add(path: Path, progress: Progress) -> str:
    # A data.yaml can name any folder, also from inside a zip.
    ACCESS.readable_dataset(locate(path, progress))
    return add_dataset(path, progress=progress)


def _removal_question(choice: Choice) -> str:
    if is_own_copy(own_entry(choice.dataset)):
        effect = "The copy that Nadir unpacked or downloaded is deleted."
    else:
        effect = "Its files stay where they are."
    return (
        f"Remove {choice.dataset} from the library? {effect} "
        "Your edits are kept, and return if you add it again."
    )

"""The Library's datasets: list, add, rename and remove them."""

import secrets
from pathlib import Path
from typing import Any

import gradio as gr
from fastapi import APIRouter

from backends.common.errors import NadirError
from studio.common.progress import Progress
from studio.ui.access import ACCESS
from studio.ui.choice import VIDEOS, Choice, dataset_names
from studio.ui.frame import Frame
from studio.ui.widgets import Widget, render, tell
from studio.ui.wording import in_page_words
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
from studio.workspace.uploads import (
    delete_upload,
    delete_uploaded_images,
    is_uploads,
    keep_media,
    video_names,
)

Event = dict[str, Any]
PICTURES = 3

router = APIRouter(prefix="/nadir/library")


@router.get("/dataset")
def summary(name: str) -> dict[str, Any]:
    """Give a row's pictures, and its counts of images, labelled images, boxes and classes."""
    if name == VIDEOS:
        return {"pictures": video_names()[:PICTURES], "numbers": [len(video_names())]}
    if name in dataset_names() and not locate(Path(library()[name].path)).exists():
        raise NadirError(
            f"{library()[name].path} is missing. "
            "If it was moved, add it at its new place, and its edits follow."
        )
    dataset = Choice(name).browse_dataset()
    samples = dataset.samples
    spread = samples[:: max(1, len(samples) // PICTURES)][:PICTURES]
    labelled = sum(sample.done for sample in samples)
    boxes = sum(sample.box_count for sample in samples)
    return {
        "pictures": [sample.name for sample in spread],
        "numbers": [len(samples), labelled, boxes, len(dataset.classes)],
    }


def build(frame: Frame) -> None:
    with gr.Row(elem_classes="section"):
        gr.Markdown("## Datasets")
        path = gr.Textbox(
            label="A folder, COCO JSON or data.yaml",
            placeholder="The path of a folder, a COCO JSON or a data.yaml",
            container=False,
            max_lines=1,
            elem_id="dataset-path",
        )
        add = gr.Button("Add the folder", variant="primary")
        archive = gr.UploadButton("Add a zip", file_types=[".zip"])
    table = Widget("datasets", "datasets", ("choose", "rename", "remove"))
    facts = Widget("sheet", "dataset-facts")
    with gr.Row(elem_classes="extras"):
        _build_check(frame)
        _build_download(frame)
        _build_frames(frame)

    def show(progress: Progress, choice: Choice) -> Updates:
        rows = [_row(name, choice) for name in dataset_names()]
        # The numbers are fetched anew, although the rows may be the same.
        return table.showing(rows=rows, nonce=secrets.token_hex(4))

    def describe(progress: Progress, choice: Choice) -> Updates:
        try:
            dataset = choice.browse_dataset()
        except NadirError:
            # Its row says why.
            return facts.showing(html="")
        notes = list(map(in_page_words, dataset.notes))
        return facts.showing(html=render("datasets.html", dataset=dataset, notes=notes))

    def added(progress: Progress, choice: Choice, source: str) -> Updates:
        # Windows puts quotes around a copied path.
        if not (source := (source or "").strip().strip('"')):
            raise NadirError("Type the path of a dataset's folder first.")
        name = add_permitted(ACCESS.readable(Path(source)), progress)
        return frame.go(dataset=name) | {path: ""}

    def unpacked(progress: Progress, choice: Choice, file: str) -> Updates:
        return frame.go(dataset=add_permitted(Path(file), progress))

    def chosen(progress: Progress, choice: Choice, event: Event) -> Updates:
        return frame.go(dataset=str(event["name"]))

    def renamed(progress: Progress, choice: Choice, event: Event) -> Updates:
        if event["to"] != event["name"]:
            rename_dataset(str(event["name"]), str(event["to"]))
        is_chosen = event["name"] == choice.dataset
        return frame.go(dataset=event["to"].strip()) if is_chosen else frame.go()

    def removed(progress: Progress, choice: Choice, event: Event) -> Updates:
        _remove(name := str(event["name"]))
        tell(f"{name} has left the library.")
        return frame.go(dataset=SAMPLE) if name == choice.dataset else frame.go()

    frame.fill(table, [frame.shown("library")], show)
    frame.fill(facts, [frame.shown("library")], describe)
    frame.act([add.click, path.submit], added, [path], [path])
    frame.act([archive.upload], unpacked, [archive])
    frame.act([table.component.choose], chosen, repeatable=True)
    frame.act([table.component.rename], renamed)
    frame.confirm([table.component.remove], _removal_question, "Remove", removed)


def _build_check(frame: Frame) -> None:
    with gr.Accordion("Look for duplicates and faulty labels", open=False):
        check = gr.Button("Check the chosen dataset")
        findings = Widget("sheet", "dataset-findings")

    def checked(progress: Progress, choice: Choice) -> Updates:
        from studio.workflows.checking import check_dataset

        found = check_dataset(choice.open_dataset(), progress)
        return findings.showing(html=render("findings.html", findings=found))

    frame.fill(findings, [check.click], checked)


def _build_download(frame: Frame) -> None:
    with gr.Accordion("Get VisDrone", open=False), gr.Row(equal_height=True):
        info = "For non-commercial use. The bundled weights have never seen test-dev."
        split = gr.Dropdown(list(SPLITS), label="VisDrone split", info=info, scale=3)
        fetch = gr.Button("Download")

    def downloaded(progress: Progress, choice: Choice, name: str) -> Updates:
        return frame.go(dataset=download_visdrone(name, progress))

    frame.act([fetch.click], downloaded, [split])


def _build_frames(frame: Frame) -> None:
    with gr.Accordion("Sample frames from a video", open=False), gr.Row(equal_height=True):
        target = gr.Textbox("Frames", label="Into the dataset")
        seconds = gr.Number(1, minimum=0.01, label="Seconds between frames")
        video = gr.UploadButton("Choose a video", elem_id="sample-video")

    def sampled(progress: Progress, choice: Choice, file: str, every: float, name: str) -> Updates:
        from studio.annotation.frames import sample_frames

        return frame.go(dataset=sample_frames(keep_media(Path(file)), every or 0, name, progress))

    frame.act([video.upload], sampled, [video, seconds, target])


def add_permitted(path: Path, progress: Progress) -> str:
    """Add a dataset, unless it reads files that the page may not."""
    # A data.yaml can name any folder, also from inside a zip.
    ACCESS.readable_dataset(locate(path, progress))
    return add_dataset(path, progress=progress)


def _row(name: str, choice: Choice) -> dict[str, Any]:
    if name == SAMPLE:
        where = "Part of Nadir"
    elif name == VIDEOS or is_uploads(name) or is_own_copy(own_entry(name)):
        where = "A copy, kept by Nadir"
    else:
        where = own_entry(name).path
    return {
        "name": name,
        "where": where,
        "chosen": name == choice.dataset,
        "renamable": name not in (SAMPLE, VIDEOS),
        "removable": name != SAMPLE,
    }


def _remove(name: str) -> None:
    if name == VIDEOS:
        for video in video_names():
            delete_upload(home() / "videos" / video)
    elif is_uploads(name):
        delete_uploaded_images()
    else:
        remove_dataset(name)


def _removal_question(choice: Choice, event: Event) -> str:
    name = str(event["name"])
    if name == VIDEOS or is_uploads(name):
        return f"Remove {name} from the library? Nadir's copies are deleted, and none of your own."
    if is_own_copy(own_entry(name)):
        effect = "The copy that Nadir unpacked or downloaded is deleted."
    else:
        effect = "Its files stay where they are."
    return (
        f"Remove {name} from the library? {effect} "
        "Your edits are kept, and return if you add it again."
    )

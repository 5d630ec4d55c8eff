"""Detect: drop images or a video, see the boxes, take the results away."""

from pathlib import Path
from typing import Any

import gradio as gr

from backends.common.errors import NadirError
from studio.common.progress import Progress, tracked
from studio.ui.choice import VIDEOS, Choice
from studio.ui.downloads import download_folder, zipped
from studio.ui.frame import Frame
from studio.ui.pictures import file_url
from studio.ui.widgets import Widget, download_link, panel, warn
from studio.ui.work import Updates
from studio.workspace.home import home
from studio.workspace.uploads import keep_media, uploads_dataset

FORMATS = [
    ("CSV, with pictures", "csv"), ("COCO JSON", "coco"), ("YOLO text", "yolo"),
    ("VisDrone, for scoring", "visdrone"), ("DOTA, for scoring", "dota"), ("GeoJSON", "geojson"),
]  # fmt: skip
SCALES = [("As on the model's card", 0)] + [
    (f"{scale:g}×{hint}", scale)
    for scale, hint in (
        (0.125, ""),
        (0.25, ""),
        (0.5, ", for large objects"),
        (1, ""),
        (1.5, ""),
        (2, ", for tiny objects"),
        (4, ""),
    )
]
# The threshold lives in the browser, where moving it costs nothing.
WITH_THRESHOLD = """(...values) => {
    values[4] = Number(document.querySelector("#detect-viewer input[type=range]")?.value ?? -1);
    return values;
}"""


def build(frame: Frame) -> None:
    with gr.Row():
        with gr.Column(scale=1, min_width=640):
            viewer = Widget("viewer", "detect-viewer", ("frame",))
        with gr.Column(scale=0, min_width=250):
            drop = gr.File(
                label="Images or a video", file_count="multiple", height=170, elem_id="drop"
            )
            side = gr.Radio([("A", "a"), ("B", "b")], value="b", label="Model")
            scale = gr.Dropdown(
                SCALES, value=0, label="Scale", info="Best when a car is 20 to 80 pixels long."
            )
            with gr.Accordion("Download results", open=False):
                format = gr.Dropdown(FORMATS, value="csv", label="Format")
                every = gr.Checkbox(label="Every image of the dataset")
                threshold = gr.Number(-1, visible=False)
                prepare, link = gr.Button("Prepare"), panel("detect-download")

    def show(progress: Progress, choice: Choice, wanted: str) -> Updates:
        from studio.ui.scenes import image_scene, video_scene

        sides = _one_side(choice, wanted)
        if choice.video:
            return viewer.showing(**video_scene(choice, sides, progress))
        return viewer.showing(**image_scene(choice, sides, progress, judged=False)) | {link: ""}

    def upload(progress: Progress, choice: Choice, files: list[str]) -> Updates:
        kept = []
        for file in tracked(files or [], "Checking the files", progress):
            try:
                kept.append(keep_media(Path(file)))
            except NadirError as error:
                warn(str(error))
        images = [path for path in kept if path.parent.name == "uploads"]
        if not kept:
            return {drop: None}
        dataset = uploads_dataset() if images else VIDEOS
        return {drop: None} | frame.go(dataset=dataset, image=(images or kept)[0].name)

    def download(
        progress: Progress, choice: Choice, wanted: str, kind: str, whole: bool, least: float
    ) -> Updates:
        from studio.workflows.detection import FOR_SCORING, detect

        [spec] = _one_side(choice, wanted).values()
        source = choice.open_dataset().source if whole else choice.sample.path
        folder, confidence = (
            download_folder() / "detections",
            None if kind in FOR_SCORING or least < 0 else least,
        )
        result = detect(
            source,
            spec,
            folder,
            format=kind,
            scale=choice.scale,
            confidence=confidence,
            progress=progress,
        )
        for reason in result.skipped[:5]:
            warn(reason)
        return {link: download_link(file_url(zipped(folder)), "Save detections.zip")}

    frame.fill(viewer, [frame.shown("detect"), side.input], show, [side], [link])
    frame.act([drop.upload], upload, [drop], [drop])
    frame.act([scale.input], lambda _, choice, value: frame.go(scale=value or None), [scale])
    frame.act(
        [prepare.click], download, [side, format, every, threshold], [link], js=WITH_THRESHOLD
    )
    opens_frames(frame, viewer)


def _one_side(choice: Choice, wanted: str) -> dict[str, str]:
    side = wanted if wanted in choice.sides else "a"
    return {side: choice.sides[side]}


def opens_frames(frame: Frame, viewer: Widget) -> None:
    """Let the player hand its current frame to a screen, as one of the uploaded images."""

    def open_frame(progress: Progress, choice: Choice, event: dict[str, Any]) -> Updates:
        from studio.annotation.frames import frame_at

        if not choice.video:
            return {}
        path = frame_at(choice.video, float(event["seconds"]), home() / "uploads")
        return frame.go(dataset=uploads_dataset(), image=path.name, screen=event["screen"])

    frame.act([viewer.component.frame], open_frame)

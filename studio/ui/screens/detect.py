"""Detect: see the boxes and their counts, and take the results away."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import gradio as gr

from backends.common.errors import NadirError
from studio.common.progress import Progress
from studio.common.scales import AUTO, parse_scale
from studio.inference.grid import check_scale
from studio.ui.choice import Choice, run_title
from studio.ui.downloads import download_folder, file_name, zipped
from studio.ui.frame import Frame
from studio.ui.legend import hidden_classes
from studio.ui.opening import save_outlines
from studio.ui.player import PLAYER_EVENTS, wire_player
from studio.ui.widgets import Widget, warn
from studio.ui.work import Updates
from studio.workspace.runs import Run, run_with

FORMATS = {
    "csv": "CSV, with pictures",
    "coco": "COCO JSON",
    "yolo": "YOLO text",
    "yolo-obb": "YOLO, oriented",
    "labelme": "LabelMe",
    "visdrone": "VisDrone, for scoring",
    "dota": "DOTA, for scoring",
    "geojson": "GeoJSON, for QGIS",
}
WHOLE_IMAGE = "whole"
SCALES = {
    "": "Auto",
    "0.125": "0.125×",
    "0.25": "0.25×",
    "0.5": "0.5×, for large objects",
    "1": "1×",
    "1.5": "1.5×",
    "2": "2×, for tiny objects",
    "4": "4×",
    WHOLE_IMAGE: "The whole image, untiled",
}


def build(frame: Frame) -> None:
    with gr.Row(elem_id="detect"):
        with gr.Column(scale=1, min_width=0):
            viewer = Widget("detect_viewer", "detect-viewer", (*PLAYER_EVENTS, "save", "measure"))
        with gr.Column(scale=0, min_width=250, elem_id="detect-settings"):
            scale = gr.Dropdown(
                _entries(SCALES),
                value="",
                label="Scale (or type a number)",
                allow_custom_value=True,
            )
            thorough = gr.Checkbox(label="Thorough: better, and slower")
            format = gr.Dropdown(_entries(FORMATS), value="csv", label="Download as")
            every = gr.Checkbox(label="Download every image")

    def show(progress: Progress, choice: Choice) -> Updates:
        from studio.ui.ground_scene import areas_scene
        from studio.ui.scenes import detect_next, image_scene
        from studio.ui.videos import video_scene

        sides = [choice.only_side]
        if choice.video:
            return viewer.showing(**video_scene(choice, sides, progress))
        scene = image_scene(choice, sides, progress, judged=False)
        save_outlines(choice, scene["models"][0])
        detect_next(choice, sides)
        return viewer.showing(
            **scene,
            areas=areas_scene(choice),
            measurable=_measurable(choice.runs[sides[0]]),
            saves=choice.runs[sides[0]].is_model,
        )

    def show_settings(progress: Progress, choice: Choice) -> Updates:
        with suppress(NadirError):
            run = choice.runs[choice.only_side]
            chosen = gr.update(value=_scale_of(run), interactive=run.is_model)
            ticked = gr.update(value=run.thorough, interactive=run.is_model)
            # The player has its own downloads.
            offered = {each: gr.update(visible=not choice.video) for each in (format, every)}
            return {scale: chosen, thorough: ticked, **offered}
        return {}

    def scaled(progress: Progress, choice: Choice, text: str | None) -> Updates:
        run = choice.runs[choice.only_side]
        if (text or "") == _scale_of(run):
            return {}
        try:
            return frame.go(**{choice.only_side: _with_scale(run, text or "").id})
        except NadirError as error:
            warn(str(error))
            return {scale: _scale_of(run)}

    def made_thorough(progress: Progress, choice: Choice, ticked: bool) -> Updates:
        run = choice.runs[choice.only_side]
        return frame.go(**{choice.only_side: run_with(run, thorough=ticked).id})

    def measured(progress: Progress, choice: Choice, event: dict[str, Any]) -> Updates:
        from studio.inference.scale import scale_for_object

        run = choice.runs[choice.only_side]
        wanted = scale_for_object(run.model(), str(event["name"]), float(event["length"]))
        return frame.go(**{choice.only_side: _with_scale(run, f"{wanted:.2g}").id})

    def save(
        progress: Progress, choice: Choice, kind: str, whole: bool, event: dict[str, Any]
    ) -> Updates:
        if run_title(choice.runs[event["side"]]) != event["title"]:
            raise NadirError("This run has been changed in another tab; reload the page.")
        return frame.save(*detections_zip(choice, event["side"], kind, whole, progress))

    frame.fill(viewer, [frame.shown("detect")], show)
    frame.act(
        [frame.shown("detect")],
        show_settings,
        outputs=[scale, thorough, format, every],
        repeatable=True,
    )
    frame.act([scale.blur], scaled, [scale], [scale], repeatable=True)
    frame.act([thorough.input], made_thorough, [thorough], repeatable=True)
    frame.act([viewer.component.measure], measured)
    frame.act([viewer.component.save], save, [format, every])
    wire_player(frame, viewer)


def detections_zip(
    choice: Choice, side: str, format: str, every_image: bool, progress: Progress
) -> tuple[Path, list[str]]:
    """Write what the viewer shows of one run. Returns the zip, and notes on what it holds."""
    from studio.ui.ground_scene import drawn_areas
    from studio.workflows.detection import FOR_SCORING, detect
    from studio.workflows.image_results import FOR_PEOPLE

    run = choice.runs[side]
    model = run.model()
    hidden = hidden_classes(choice, model.card.classes)
    notes = [f"Hidden on screen, so left out: {', '.join(hidden)}."] if hidden else []
    confidence: float | None = choice.thresholds.get(side, model.card.threshold)
    if format in FOR_SCORING:
        confidence = None
        notes.append("A file for scoring also holds the boxes below the confidence on screen.")
    elif format not in FOR_PEOPLE:
        notes.append("This format also holds an object's other classes that reach the confidence.")
    areas = drawn_areas(choice)
    if areas and (every_image or format in FOR_SCORING):
        areas = None
        notes.append(
            "The areas are counted only in a download of their own image, not for scoring."
        )
    name = file_name(
        choice.dataset if every_image else Path(choice.image).stem,
        run_title(run),
        "" if confidence is None else f"conf{confidence:.3g}",
        f"without {' '.join(hidden)}" if hidden else "",
        format,
    )
    folder = download_folder() / name
    result = detect(
        choice.open_dataset().source if every_image else choice.sample.path,
        run,
        folder,
        format=format,
        confidence=confidence,
        leave_out=hidden,
        areas=areas,
        progress=progress,
    )
    if not result.predictions.by_image and result.skipped:
        raise NadirError(result.skipped[0])
    return zipped(folder), [*notes, *result.notes, *result.skipped[:5]]


def _entries(titles: dict[str, str]) -> list[tuple[str, str]]:
    return [(title, value) for value, title in titles.items()]


def _scale_of(run: Run) -> str:
    if run.whole_image:
        return WHOLE_IMAGE
    return f"{run.scale:g}" if run.scale else ""


def _with_scale(run: Run, text: str) -> Run:
    scale = AUTO if text in ("", WHOLE_IMAGE) else parse_scale(text)
    check_scale(scale)
    return run_with(run, scale=None if scale == AUTO else scale, whole_image=text == WHOLE_IMAGE)


def _measurable(run: Run) -> list[str]:
    """List the classes whose usual size a run's model states."""
    return list(run.model().card.object_sizes) if run.is_model else []

"""Explain: each model's Grad-CAM++ for the image, a class or one clicked object."""

import base64
import io
from typing import TYPE_CHECKING, Any

import gradio as gr
from PIL import Image

from backends.common.errors import NadirError
from studio.common.progress import Progress
from studio.datasets.dataset import normalise_class_name
from studio.ui.choice import Choice
from studio.ui.frame import Frame
from studio.ui.widgets import Widget
from studio.ui.work import Updates

if TYPE_CHECKING:
    from studio.explain.heatmaps import Heatmap

EVERYTHING, CLICKED, FUSION = "Every detection", "The clicked object", "Learned fusion weights"
CLASS = "Class: "


def build(frame: Frame) -> None:
    with gr.Row(equal_height=True):
        subject = gr.Dropdown(
            [EVERYTHING], label="Heatmap for", scale=0, min_width=280, elem_id="subject"
        )
        gr.Markdown(
            "Click a box, also a missed one, to see what that one decision rests on. "
            "By keyboard, step to it with `,` and `.` on the image and press Enter.",
            elem_classes="hint",
        )
    viewer = Widget("viewer", "explain-viewer", ("open",))

    def show(progress: Progress, choice: Choice, chosen: str) -> Updates:
        from studio.ui.scenes import image_scene

        scene = image_scene(choice, choice.sides, progress, judged=True)
        seen = (
            m["classes"][int(b[5])]
            for m in scene["models"]
            for b in m["boxes"]
            if b[4] >= m["threshold"]
        )
        subjects = [
            EVERYTHING,
            *[CLICKED] * bool(choice.focus),
            *sorted({CLASS + name for name in seen}),
            FUSION,
        ]
        chosen = chosen if chosen in subjects else EVERYTHING
        for layer in scene["models"]:
            try:
                layer |= _explained(choice, choice.sides[layer["side"]], chosen, progress)
            except NadirError as error:
                layer["caption"] = str(error)
        return viewer.showing(**scene, opens="explain", explains=True) | {
            subject: gr.update(choices=subjects, value=chosen)
        }

    def arrive(progress: Progress, choice: Choice, chosen: str) -> Updates:
        return show(progress, choice, CLICKED if choice.focus else chosen)

    frame.fill(viewer, [frame.shown("explain")], arrive, [subject], [subject])
    frame.fill(viewer, [subject.input], show, [subject], [subject])
    frame.opens(viewer)


def _explained(choice: Choice, spec: str, subject: str, progress: Progress) -> dict[str, Any]:
    from studio.explain.heatmaps import explain_image, explain_object, fusion_weights
    from studio.ui.scenes import model_of

    model, path = model_of(choice, spec), choice.sample.path
    progress(f"Explaining {model.name}", 0, 0)
    if subject == FUSION:
        numbers, maps = fusion_weights(model, path)
        listed = "; ".join(f"{name}: {value:.2f}" for name, value in numbers.items())
        return {
            "heats": list(map(_encoded, maps.values())),
            "caption": listed or "It learns no fusion weights.",
        }
    if subject == CLICKED:
        names = _aliases(choice, str(choice.focus.get("label", "")))
        return {"heats": [_encoded(explain_object(model, path, choice.focus["box"], names))]}
    names = [] if subject == EVERYTHING else _aliases(choice, subject.removeprefix(CLASS))
    return {"heats": [_encoded(explain_image(model, path, names, progress))]}


def _aliases(choice: Choice, name: str) -> list[str]:
    """A class under each name that the mapping gives it."""
    from studio.evaluation.pairing import parse_rules

    rules = (
        rule
        for rule in parse_rules(choice.mapping)
        if normalise_class_name(name) in map(normalise_class_name, rule)
    )
    return [name, *(alias for rule in rules for alias in rule)]


def _encoded(heatmap: "Heatmap") -> dict[str, Any]:
    from studio.explain.colours import heat_colours

    Image.fromarray(heat_colours(heatmap.heat)).save(file := io.BytesIO(), "PNG", compress_level=2)
    url = "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
    return {"url": url, "frame": list(heatmap.frame), "caption": heatmap.caption}

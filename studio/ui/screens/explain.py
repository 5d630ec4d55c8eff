"""Explain: each model's heatmap for the image, a class or one clicked object."""

import base64
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from cachetools import LRUCache, cached

from backends.common.box_ops import xyxy_iou
from backends.common.errors import NadirError
from backends.common.files import stamp
from studio.common.progress import Progress
from studio.datasets.dataset import normalise_class_name
from studio.datasets.revisions import Json
from studio.explain.settings import DEFAULTS, DEPTHS, METHODS, OPACITY, Settings
from studio.ui.choice import Choice
from studio.ui.frame import Frame
from studio.ui.widgets import Widget
from studio.ui.work import Updates
from studio.workspace.models import Model

if TYPE_CHECKING:
    from backends.common.network import Depth
    from studio.explain.canvas import Heat, Heatmap

EVERYTHING = "all"
OBJECT = "object"
FUSION = "fusion"
CLASS = "class:"
KEPT_MAPS = 16
NEIGHBOUR = "This label counts as missed because the box on it counts for a neighbouring label."


class Subject(NamedTuple):
    """Every detection, those of a class, or the object in a box."""

    names: tuple[str, ...] = ()
    box: tuple[float, ...] = ()


def build(frame: Frame) -> None:
    viewer = Widget("heat_viewer", "explain-viewer", ("open",))

    def show(progress: Progress, choice: Choice) -> Updates:
        return viewer.showing(**_scene(choice, progress))

    frame.fill(viewer, [frame.shown("explain")], show)
    frame.opens(viewer)


def _scene(choice: Choice, progress: Progress) -> Json:
    from studio.ui.scenes import image_scene

    scene = image_scene(choice, choice.runs, progress, judged=True)
    # The map is of the boxes on screen.
    settings = replace(_settings(choice), one_per_object=not scene.get("candidates"))
    subject = OBJECT if "label" in choice.focus else choice.options.get("subject", EVERYTHING)
    subjects = _subjects(scene, subject, has_object="label" in choice.focus)
    subject = subject if subject in subjects else EVERYTHING
    outline = _outline(scene) if subject == OBJECT else ()
    for layer in scene["models"]:
        at_threshold = replace(settings, confidence=layer["threshold"])
        try:
            layer |= _explained(choice, layer["side"], subject, outline, at_threshold, progress)
        except NadirError as error:
            layer |= {"maps": [], "sentences": [str(error)]}
        if subject == OBJECT and _lost_to_a_neighbour(scene, layer):
            layer["sentences"] = [NEIGHBOUR, *layer["sentences"]]
    heat = {
        "subject": subject,
        "subjects": subjects,
        "method": settings.method,
        "methods": METHODS,
        "depth": settings.depth,
        "depths": {depth: depth.capitalize() for depth in DEPTHS},
        "opacity": OPACITY,
        "bar": _picture_url(np.linspace(0, 1, 256, dtype=np.float32)[None]),
    }
    return scene | {"opens": "explain", "explains": True, "heat": heat}


def _settings(choice: Choice) -> Settings:
    """Read the address, in which an unknown method or depth means the usual one."""
    method = choice.options.get("method", "")
    depth = choice.options.get("depth", "")
    return Settings(
        method if method in METHODS else DEFAULTS.method,
        cast("Depth", depth) if depth in DEPTHS else DEFAULTS.depth,
    )


def _subjects(scene: Json, chosen: str, has_object: bool) -> dict[str, str]:
    """List the classes on screen, and the chosen one even where this image has none of it."""
    names = {
        name for layer in scene["models"] for name in layer["classes"] if CLASS + name == chosen
    }
    for layer in scene["models"]:
        shown = (box for box in layer["boxes"] if box[4] >= layer["threshold"])
        names.update(layer["classes"][int(box[5])] for box in shown)
    return {
        EVERYTHING: "Every detection",
        **({OBJECT: "The clicked object"} if has_object else {}),
        **{CLASS + name: f"Class: {name}" for name in sorted(names)},
        FUSION: "Learned fusion weights",
    }


def _outline(scene: Json) -> tuple[float, ...]:
    """Give the corners of the clicked label or detection if it is turned, and otherwise its box."""
    box = scene["focus"]["box"]
    things = [(row[:4], row[6:]) for row in scene.get("labels", [])]
    things += [(row[:4], row[9:]) for layer in scene["models"] for row in layer["boxes"]]
    turned = (corners for hull, corners in things if corners and np.allclose(hull, box, atol=0.01))
    return tuple(next(turned, box))


def _lost_to_a_neighbour(scene: Json, layer: Json) -> bool:
    """Tell whether the clicked label is missed although a shown box of its class fits it."""
    from studio.explain.candidates import SAME_OBJECT_IOU

    labels = np.reshape([row[:5] for row in scene.get("labels", [])], (-1, 5))
    clicked = np.flatnonzero(np.isclose(labels[:, :4], scene["focus"]["box"]).all(1))
    boxes = np.reshape([row[:8] for row in layer["boxes"]], (-1, 8))
    shown = boxes[boxes[:, 4] >= layer["threshold"]]
    partners = shown[:, 7]
    if not len(clicked) or np.isin(clicked, partners).any():
        return False
    label = labels[clicked[0]]
    fits = xyxy_iou(shown[:, :4], label[:4]) >= SAME_OBJECT_IOU
    return bool((fits & (shown[:, 5] == label[4]) & (partners >= 0)).any())


def _explained(
    choice: Choice,
    side: str,
    subject: str,
    outline: tuple[float, ...],
    settings: Settings,
    progress: Progress,
) -> Json:
    model = choice.runs[side].model()
    path = choice.sample.path
    progress(f"Explaining {model.name}", 0, 0)
    if subject == FUSION:
        return _fusion(model, path, progress)
    if subject == OBJECT:
        asked = Subject(_aliases(choice, str(choice.focus["label"])), outline)
    elif subject == EVERYTHING:
        asked = Subject()
    else:
        asked = Subject(_aliases(choice, subject.removeprefix(CLASS)))
    return _heat(model, path, asked, settings, progress)


def _heat_key(model: Model, path: Path, asked: Subject, settings: Settings, _: Progress) -> Any:
    return model.key, tuple(model.card.classes), stamp(path), asked, settings


@cached(LRUCache(KEPT_MAPS), _heat_key, Lock())
def _heat(model: Model, path: Path, asked: Subject, settings: Settings, progress: Progress) -> Json:
    """Make one model's map. It is kept, so that Back and the other model's slider cost nothing."""
    from studio.explain.heatmaps import explain_image, explain_object
    from studio.explain.trust import measure_trust

    if asked.box:
        heatmap = explain_object(model, path, asked.box, asked.names, progress, settings)
    else:
        heatmap = explain_image(model, path, asked.names, progress, settings)
    trust = measure_trust(model, path, heatmap, progress)
    sentences = [heatmap.diagnosis, trust.sentence if trust else ""]
    return {"maps": [_encoded(heatmap)], "sentences": list(filter(None, sentences))}


def _fusion(model: Model, path: Path, progress: Progress) -> Json:
    from studio.explain.fusion import fusion_weights

    numbers, maps = fusion_weights(model, path, progress)
    sentences = [f"{name}: {value:.2f}" for name, value in numbers.items()]
    if not (numbers or maps):
        sentences = ["It learns no fusion weights that Nadir can read."]
    return {"maps": list(map(_encoded, maps.values())), "sentences": sentences}


def _aliases(choice: Choice, name: str) -> tuple[str, ...]:
    """List a class under each name that the mapping gives it."""
    from studio.evaluation.pairing import parse_rules

    rules = (
        rule
        for rule in parse_rules(choice.mapping)
        if normalise_class_name(name) in map(normalise_class_name, rule)
    )
    return (name, *(alias for rule in rules for alias in rule))


def _encoded(heatmap: "Heatmap") -> Json:
    url = _picture_url(heatmap.heat)
    return {"url": url, "frame": list(heatmap.frame), "caption": heatmap.caption}


def _picture_url(heat: "Heat") -> str:
    from studio.explain.colours import heat_png

    return "data:image/png;base64," + base64.b64encode(heat_png(heat)).decode()

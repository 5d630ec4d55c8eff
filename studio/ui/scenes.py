"""What the viewer and the player are given to show."""

import csv
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import supervision as sv

from backends.common.detections import above, detections_of
from backends.common.errors import NadirError
from backends.common.files import content_hash, write_text
from studio.common.palette import CLASS_COLOURS
from studio.common.progress import Progress
from studio.datasets.dataset import Sample
from studio.datasets.predictions import Predictions
from studio.datasets.revisions import Json
from studio.evaluation.kernels import IGNORED, WANTED
from studio.evaluation.pairing import parse_rules, unknown_names
from studio.evaluation.protocols import choose_protocol
from studio.evaluation.study import assess
from studio.inference.predict import predict
from studio.tracking.video import VideoFiles, detect_video
from studio.ui.choice import Choice
from studio.ui.imported import imported_predictions
from studio.ui.pictures import file_url, picture_of
from studio.workspace.home import home
from studio.workspace.models import Model, find_model, is_model

LEAST_SHOWN, MOST_SHOWN = 0.02, 100_000
USUAL_THRESHOLD = 0.25


def model_of(choice: Choice, spec: str) -> Model:
    if not is_model(spec):
        raise NadirError(f"{Path(spec).name} holds only predictions; choose a model for this.")
    return find_model(spec).scaled(choice.scale)


def predictions_on(
    choice: Choice, spec: str, samples: list[Sample], progress: Progress
) -> Predictions:
    if is_model(spec):
        return predict(model_of(choice, spec), samples, progress=progress)
    return imported_predictions(Path(spec), choice.open_dataset(), choice.classes)


def image_scene(choice: Choice, sides: dict[str, str], progress: Progress, judged: bool) -> Json:
    """The chosen image with each side's boxes: judged against its labels, if it has any."""
    sample, models = choice.sample, []
    for spec in sides.values():
        found = predictions_on(choice, spec, [sample], progress)
        if sample.name in found.failed:
            raise NadirError(found.failed[sample.name])
        own = above(found.by_image.get(sample.name) or detections_of([]), LEAST_SHOWN)
        models.append(replace(found, by_image={sample.name: own}))
    scene: Json = {
        "picture": picture_of(sample.path),
        "palette": CLASS_COLOURS,
        "focus": choice.focus,
        "notes": [
            f"{model.name} trained on this image."
            for model in models
            if model.card and sample.content_hash in model.card.trained_on
        ],
        "models": [
            _layer(side, model, sample.name) for side, model in zip(sides, models, strict=True)
        ],
    }
    if judged and sample.done:
        try:
            _judge(scene, choice, sample, models)
        except NadirError as error:
            scene["notes"].append(f"{error} The mapping is under Settings, in Evaluate.")
    return scene


def _layer(side: str, model: Predictions, image: str) -> Json:
    found: sv.Detections = model.by_image[image]
    assert found.confidence is not None
    rest = np.full((len(found), 2), [IGNORED, -1])
    return {
        "side": side,
        "name": model.name,
        "threshold": model.card.threshold if model.card else USUAL_THRESHOLD,
        "classes": model.classes,
        "boxes": _rows(found.xyxy, found.confidence, found.class_id, rest),
    }


def _rows(xyxy: Any, score: Any, class_id: Any, verdicts: Any) -> list[list[float]]:
    """x1, y1, x2, y2, score, class, outcome and the label that was hit, best first."""
    table = np.column_stack(
        [xyxy.astype(float).round(1), score.astype(float).round(5), class_id, verdicts]
    )
    return list(table[np.argsort(-score, kind="stable")[:MOST_SHOWN]].tolist())


def _judge(scene: Json, choice: Choice, sample: Sample, models: list[Predictions]) -> None:
    """Matching goes by falling score, so a box's outcome holds at any threshold."""
    dataset = choice.open_dataset()
    rules = [r for r in parse_rules(choice.mapping) if not unknown_names(r, dataset, models)]
    protocol = replace(choose_protocol(choice.protocol or None, dataset.format), cap=None)
    judged = [each.matches for each in assess(dataset, [sample], models, protocol, rules)]
    for layer, matches in zip(scene["models"], judged, strict=True):
        boxes, outcome = matches.boxes, matches.outcome[0]
        verdicts = np.column_stack([outcome, np.where(outcome == IGNORED, -1, matches.partner)])
        layer["classes"] = matches.truth.classes
        layer["boxes"] = _rows(boxes.xyxy, boxes.score, boxes.class_id, verdicts)
    labels, wanted = judged[0].truth.labels, judged[0].gt_status == WANTED
    scene["labels"] = np.column_stack([labels.xyxy, labels.class_id, wanted]).tolist()
    scene["regions"] = labels.regions.tolist()


def video_scene(choice: Choice, sides: dict[str, str], progress: Progress) -> Json:
    assert choice.video
    films = [
        _film(side, model_of(choice, spec), choice.video, progress) for side, spec in sides.items()
    ]
    return {"films": films, "palette": CLASS_COLOURS}


def _film(side: str, model: Model, video: Path, progress: Progress) -> Json:
    folder = (
        home() / "cache" / "films" / f"{model.key}-{model.card.threshold}-{content_hash(video)}"
    )
    film, summary = VideoFiles.named(folder / "detected"), folder / "objects.json"
    if not summary.exists():
        objects = detect_video(model, video, film, model.card.threshold, "auto", progress)
        write_text(summary, json.dumps(objects))
    with film.counts.open(encoding="utf-8-sig", newline="") as file:
        counts = np.array(list(csv.reader(file))[1:], dtype=float)
    files = {
        "Video": film.video,
        "Boxes (CSV)": film.boxes,
        "Tracks (MOT)": film.tracks,
        "Counts (CSV)": film.counts,
    }
    return {
        "side": side,
        "name": model.name,
        "classes": model.card.classes,
        "url": file_url(film.video),
        "files": {title: file_url(path) for title, path in files.items()},
        "objects": json.loads(summary.read_bytes()),
        "counts": counts[:: len(counts) // 1500 + 1, 1:].tolist(),
    }

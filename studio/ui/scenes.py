"""What the viewer is given to show."""

from collections import defaultdict, deque
from collections.abc import Container
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import supervision as sv

from backends.common.detections import CORNERS, above, detections_of
from backends.common.errors import NadirError
from studio.common.palette import CLASS_COLOURS
from studio.common.progress import Progress
from studio.common.scales import ChosenScale
from studio.datasets.dataset import Sample
from studio.datasets.labels import Labels
from studio.datasets.predictions import Predictions
from studio.datasets.revisions import Json
from studio.evaluation.assess import assess
from studio.evaluation.columns import Boxes, Flags, Floats
from studio.evaluation.geometry import HULL, ORIENTED
from studio.evaluation.kernels import IGNORED, WANTED
from studio.evaluation.pairing import parse_rules, rule_problem
from studio.evaluation.protocols import choose_protocol
from studio.inference.counts import objects_in
from studio.inference.predict import predict
from studio.ui.ahead import AHEAD
from studio.ui.choice import Choice, run_title, usual_threshold
from studio.ui.ground_scene import ground_scene
from studio.ui.imported import imported_predictions
from studio.ui.pictures import picture_of
from studio.ui.wording import in_page_words
from studio.workspace.runs import Run

LEAST_SHOWN = 0.02
MOST_SHOWN = 100_000
NO_TRACK = -1
Rows = list[list[float]]


def predictions_on(choice: Choice, run: Run, sample: Sample, progress: Progress) -> Predictions:
    """Detect one image with a run, or look it up in the run's files."""
    if run.is_model:
        model = run.model()
        AHEAD.wait_for(model, sample, progress)
        found = predict(model, [sample], progress=progress)
    else:
        oriented = _geometry(choice) == ORIENTED
        dataset = choice.browse_dataset()
        found = imported_predictions(Path(run.source), dataset, run.classes, oriented)
    if sample.name in found.failed:
        raise NadirError(found.failed[sample.name])
    own = found.by_image.get(sample.name) or detections_of([])
    return replace(found, name=run.name, by_image={sample.name: own})


def detect_next(choice: Choice, sides: Container[str]) -> None:
    """Have the models on these sides detect the next image, before it is asked for."""
    models = [run.model() for side, run in choice.runs.items() if side in sides and run.is_model]
    AHEAD.after(choice.browse_dataset(), choice.image, models)


def image_scene(choice: Choice, sides: Container[str], progress: Progress, judged: bool) -> Json:
    """Describe the chosen image with one box for each object of the runs on these sides.

    If `judged`, and the image has labels, each box also has its outcome against them. The option
    `boxes=scored` then shows every candidate, which is what Evaluate judges.
    """
    sample = choice.sample
    judged = judged and sample.done
    candidates = judged and choice.options.get("boxes") == "scored"
    runs = {side: run for side, run in choice.runs.items() if side in sides}
    models = []
    layers = []
    for side, run in runs.items():
        found = predictions_on(choice, run, sample, progress)
        usual = usual_threshold(found)
        least = min(LEAST_SHOWN, usual, choice.thresholds.get(side, usual))
        models.append(objects_in(found, least))
        layers.append(
            {
                **_title(side, run),
                "threshold": choice.thresholds.get(side, usual),
                "usual": usual,
                "least": least,
                "classes": found.classes,
                "boxes": box_rows(models[-1].by_image[sample.name]),
            }
        )
        if candidates:
            every = above(found.by_image[sample.name], least)
            models[-1] = replace(found, by_image={sample.name: every})
    scene: Json = {
        "address": choice.address,
        "picture": picture_of(sample.path),
        "ground": ground_scene(sample),
        "palette": CLASS_COLOURS,
        "focus": choice.focus,
        "notes": _notes(sample, dict(zip(runs, models, strict=True))),
        "models": layers,
    }
    if judged:
        try:
            _judge(scene, choice, sample, models)
            scene["candidates"] = candidates
        except NadirError as error:
            scene["notes"].append(
                in_page_words(f"{error} The mapping is under Settings, in Evaluate.")
            )
    return scene


def _notes(sample: Sample, models: dict[str, Predictions]) -> list[str]:
    notes = scale_notes({side: model.scales.get(sample.name) for side, model in models.items()})
    for model in models.values():
        if model.card and sample.content_hash in model.card.trained_on:
            notes.append(f"{model.name} trained on this image.")
        if len(found := model.by_image[sample.name]) > MOST_SHOWN:
            assert found.confidence is not None
            lowest = np.sort(found.confidence)[-MOST_SHOWN]
            notes.append(
                f"Of {model.name}, boxes under confidence {lowest:.3f} are too many to show or "
                "count here; the download has them."
            )
    return notes


def scale_notes(scales: dict[str, ChosenScale | None]) -> list[str]:
    """Say why one run has its scale. Of two, name both scales if Nadir chose either."""
    known = {side: chosen for side, chosen in scales.items() if chosen}
    if len(scales) == 1:
        return [str(chosen) for chosen in known.values()]
    if not any(chosen.source in ("resolution", "probe") for chosen in known.values()):
        return []
    return [
        f"{side.upper()} is at scale {chosen.value:g}."
        for side, chosen in known.items()
        if chosen.value
    ]


def _title(side: str, run: Run) -> Json:
    return {"side": side, "run": run.id, "name": run.name, "title": run_title(run)}


def box_rows(found: sv.Detections, boxes: Boxes | None = None, verdicts: Any = None) -> Rows:
    """List detections for the viewer, best first. `boxes` are those of `found` that were judged.

    A row is x1, y1, x2, y2, score, class, outcome and the label that was hit. Where the
    detections have them, the track id and the x and y of four corners follow.
    """
    assert found.confidence is not None and found.class_id is not None
    if boxes is None:
        boxes = Boxes.of([found], list(range(found.class_id.max(initial=0) + 1)))
        verdicts = np.full((len(found), 2), [IGNORED, -1])
    columns = [boxes.xyxy.astype(float).round(2), boxes.score.astype(float).round(7)]
    columns += [boxes.class_id, verdicts]
    if found.tracker_id is not None or CORNERS in found.data:
        origin = _origins(boxes, found)
        tracks = np.full(len(found), NO_TRACK) if found.tracker_id is None else found.tracker_id
        columns.append(tracks[origin])
        if CORNERS in found.data:
            columns.append(np.reshape(found.data[CORNERS], (-1, 8))[origin].astype(float).round(1))
    order = np.argsort(-boxes.score, kind="stable")[:MOST_SHOWN]
    return _without_gaps(np.column_stack(columns)[order])


def label_rows(labels: Labels, wanted: Flags) -> Rows:
    """List labels as x1, y1, x2, y2, class, whether it must be found, and any corners."""
    return _without_gaps(np.column_stack([labels.xyxy, labels.class_id, wanted, labels.corners]))


def _origins(boxes: Boxes, found: sv.Detections) -> list[int]:
    """Find each judged box among the detections, which scoring sorts and thins out."""
    assert found.confidence is not None
    places: dict[tuple[float, ...], deque[int]] = defaultdict(deque)
    for i, row in enumerate(np.column_stack([found.xyxy, found.confidence]).tolist()):
        places[tuple(row)].append(i)
    return [places[tuple(r)].popleft() for r in np.column_stack([boxes.xyxy, boxes.score]).tolist()]


def _without_gaps(table: Floats) -> Rows:
    """Drop the corners of a row that has none, since JSON has no NaN."""
    upright = np.isnan(table[:, -1]).tolist()
    return [row[:-8] if cut else row for row, cut in zip(table.tolist(), upright, strict=True)]


def _geometry(choice: Choice) -> str | None:
    """Give the geometry that was chosen in Evaluate, so that both judge a box alike."""
    chosen = choice.options.get("geometry")
    return chosen if chosen in (ORIENTED, HULL) else None


def _judge(scene: Json, choice: Choice, sample: Sample, models: list[Predictions]) -> None:
    """Give each box its outcome. Matching goes by falling score, so it holds at any threshold."""
    dataset = choice.browse_dataset()
    rules = []
    for rule in parse_rules(choice.mapping):
        if problem := rule_problem(rule, dataset, models):
            scene["notes"].append(f"A rule of the class mapping is not applied. {problem}")
        else:
            rules.append(rule)
    protocol = replace(choose_protocol(choice.protocol or None, dataset.format), cap=None)
    if choice.protocol:
        scene["notes"].append(f"{protocol.title} protocol, as chosen in Evaluate.")
    results = assess(dataset, [sample], models, protocol, rules, geometry=_geometry(choice))
    judged = [each.matches for each in results]
    for layer, model, matches in zip(scene["models"], models, judged, strict=True):
        outcome = matches.outcome[0]
        verdicts = np.column_stack([outcome, np.where(outcome == IGNORED, -1, matches.partner)])
        layer["classes"] = matches.truth.classes
        layer["boxes"] = box_rows(model.by_image[sample.name], matches.boxes, verdicts)
    labels = judged[0].truth.labels
    scene["labels"] = label_rows(labels, judged[0].gt_status == WANTED)
    scene["regions"] = labels.regions.tolist()

"""The places where the labels deserve a second look, most doubtful first."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from backends.common.box_ops import xyxy_iou
from backends.common.errors import NadirError
from studio.annotation.doubts import Doubt, find_doubts
from studio.annotation.evidence import SAME_OBJECT, Array, Boxes, Shapes, pairs_of
from studio.annotation.proposals import shape_of
from studio.common.progress import Progress, quietly, tracked
from studio.common.words import counted
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.finished import centred_in
from studio.datasets.labels import UNKNOWN
from studio.datasets.predictions import Predictions
from studio.datasets.revisions import Json, to_rows
from studio.evaluation.pairing import pair_classes, parse_rules, rule_problem
from studio.formats.read_predictions import read_predictions
from studio.inference.predict import predict
from studio.workspace.archive import unpacked
from studio.workspace.runs import Run

LONGEST = 500
THRESHOLD = 0.25
"""Confidences are stretched so that every model's own threshold lies here."""
ANSWERED = 0.7
"""The IoU from which a box that the user turned down answers a doubt."""
LEAST_HITS = 3
ACTIONS = {
    "missing": "add",
    "class": "relabel",
    "loose": "move",
    "spurious": "remove",
    "duplicate": "remove",
}
"""What taking the models' side does."""
REASONS = {
    "missing": "{see} {seen} here, and there is no label.",
    "class": "{see} {seen} here, but the label says {labelled}.",
    "loose": "{see} {seen} here, and the label fits it badly.",
    "spurious": "{see} nothing on this {labelled} label.",
    "duplicate": "This {labelled} is labelled twice.",
}


class Judge(NamedTuple):
    predictions: Predictions
    class_ids: Array
    """For each of its own classes, the dataset's, or -1."""

    def trained_on(self) -> set[str]:
        """Give the content hashes of the images that it learned from, whole or in part."""
        card = self.predictions.card
        return {mark.partition("@")[0] for mark in card.trained_on} if card else set()


def review_queue(
    dataset: Dataset, runs: Sequence[Run], mapping: str = "", progress: Progress = quietly
) -> Json:
    """Give the `items` to look at, and in `scope` what was checked and what could not be."""
    samples = [sample for sample in dataset.samples if sample.has_finished_part]
    if not samples:
        raise NadirError(f"{dataset.name} has no labels to review; mark an image done first.")
    models = [_predictions(run, dataset, samples, progress) for run in runs]
    return queue_of(dataset, samples, models, mapping, progress)


def queue_of(
    dataset: Dataset,
    samples: list[Sample],
    models: list[Predictions],
    mapping: str = "",
    progress: Progress = quietly,
) -> Json:
    """Make the queue from predictions that are at hand."""
    failed = {name for model in models for name in model.failed}
    samples = [sample for sample in samples if sample.name not in failed]
    judges, class_ids = _judges(dataset, samples, models, mapping)
    knows = np.array([np.isin(range(len(dataset.classes)), judge.class_ids) for judge in judges])
    knows = knows.reshape(len(judges), len(dataset.classes))
    images = (
        (sample.name, sample.labels.renumbered(class_ids), _boxes(sample, judges))
        for sample in tracked(samples, "Looking for label errors", progress)
    )
    by_name = {sample.name: sample for sample in samples}
    doubts = find_doubts(images, knows) if dataset.classes else []
    trained = set().union(*(judge.trained_on() for judge in judges))
    learned = {s.name for s in samples if trained and s.content_hash in trained}
    items = (_item(d, dataset, by_name[d.image], judges, d.image in learned) for d in doubts)
    open_items = (item for item in items if _is_open(item, by_name[item["image"]]))
    unknown = [
        name for name, i in zip(dataset.classes, class_ids, strict=True) if not knows[:, i].any()
    ]
    scope = _scope(judges, len(samples), len(learned), len(failed), unknown)
    return {"items": list(islice(open_items, LONGEST)), "scope": scope}


def _predictions(
    run: Run, dataset: Dataset, samples: list[Sample], progress: Progress
) -> Predictions:
    if run.is_model:
        return predict(run.model(), samples, progress=progress)
    return read_predictions(unpacked(Path(run.source)), dataset, samples, run.classes or None)


def _judges(
    dataset: Dataset, samples: list[Sample], models: list[Predictions], mapping: str
) -> tuple[list[Judge], list[int]]:
    """Pair the models' classes with the dataset's: by name, or if none can be, by the labels.

    Also gives, for each class of the dataset, the first of those that the mapping makes one.
    """
    judges = []
    class_ids = list(range(len(dataset.classes)))
    for model in models:
        rules = [r for r in parse_rules(mapping) if not rule_problem(r, dataset, [model])]
        with suppress(NadirError, IndexError):
            pairing = pair_classes(dataset, [model], rules)
            first = [pairing.label_ids.index(i) for i in range(len(pairing.classes))]
            judges.append(Judge(model, np.array([*first, UNKNOWN])[pairing.model_ids[0]]))
            class_ids = [first[i] for i in pairing.label_ids] if rules else class_ids
    if not judges:
        judges = [Judge(model, _classes_by_labels(model, samples)) for model in models]
    return [judge for judge in judges if (judge.class_ids >= 0).any()], class_ids


def _classes_by_labels(model: Predictions, samples: list[Sample]) -> Array:
    """Take a model's class for the one of the dataset that most of its boxes lie on, if any."""
    unpaired = Judge(model, np.arange(len(model.classes)))
    totals: Counter[int] = Counter()
    hits: Counter[tuple[int, int]] = Counter()
    for sample in samples:
        boxes = _boxes(sample, [unpaired])
        rows = np.flatnonzero(boxes.confidence >= THRESHOLD)
        rows = rows[_is_finished(boxes.shapes.xyxy[rows], sample)]
        labels = sample.labels.objects
        pairs = pairs_of(boxes.shapes.take(rows), Shapes(labels.xyxy, labels.corners))
        own, labelled, _ = pairs.above(SAME_OBJECT)
        totals.update(boxes.class_id[rows].tolist())
        hits.update(zip(boxes.class_id[rows[own]], labels.class_id[labelled], strict=True))
    class_ids = np.full(len(model.classes), UNKNOWN)
    for (theirs, ours), count in hits.items():
        if count >= LEAST_HITS and count > totals[theirs] / 2:
            class_ids[theirs] = ours
    return class_ids


def _boxes(sample: Sample, judges: list[Judge]) -> Boxes:
    """Pool the judges' boxes on an image, for the classes that the dataset has."""
    parts = [(np.zeros((0, 4)), np.zeros((0, 8)), np.zeros(0), *np.zeros((2, 0), dtype=int))]
    for index, (predictions, class_ids) in enumerate(judges):
        [found] = predictions.columns([sample.name])
        if found is None:
            continue
        count = len(found.score)
        corners = np.full((count, 8), np.nan) if found.corners is None else found.corners
        threshold = predictions.card.threshold if predictions.card else THRESHOLD
        confidence = np.interp(found.score, [0, threshold, 1], [0, THRESHOLD, 1])
        class_id = class_ids[found.class_id]
        columns = (found.xyxy, corners.reshape(-1, 8), confidence, class_id, np.full(count, index))
        kept = class_id >= 0
        parts.append(tuple(column[kept] for column in columns))
    xyxy, corners, *others = map(np.concatenate, zip(*parts, strict=True))
    return Boxes(Shapes(xyxy, corners), *others)


def _is_finished(xyxy: Array, sample: Sample) -> Array:
    return np.ones(len(xyxy), dtype=bool) if sample.done else centred_in(xyxy, sample.finished)


def _is_open(item: Json, sample: Sample) -> bool:
    """Tell whether the user has yet to answer a doubt. Nothing is missing from unfinished parts."""
    box = np.array([(item["target"] or item)["box"]])
    if not (item["target"] or _is_finished(box, sample)[0]):
        return False
    return bool(xyxy_iou(box, np.reshape(sample.rejected, (-1, 4))).max(initial=0) < ANSWERED)


def _item(
    doubt: Doubt, dataset: Dataset, sample: Sample, judges: list[Judge], learned: bool
) -> Json:
    target = None
    labelled = ""
    if doubt.label is not None:
        [target] = to_rows(sample.labels[[doubt.label]], dataset.class_keys)
        labelled = dataset.classes[sample.labels.class_id[doubt.label]]
    if doubt.shape is None:
        shape = {name: target[name] for name in ("box", "corners") if target and name in target}
    else:
        xyxy, corners = doubt.shape
        shape = shape_of(xyxy, None if np.isnan(corners[0]) else corners)
    names = [judge.predictions.name for judge in judges]
    see = f"{names[0]} sees" if len(names) == 1 else "The models see"
    reason = REASONS[doubt.kind].format(
        see=see, seen=dataset.classes[doubt.class_id], labelled=labelled
    )
    if learned and doubt.kind != "duplicate":
        reason += " A model trained on this image."
    return shape | {
        "image": sample.name,
        "action": ACTIONS[doubt.kind],
        "class": dataset.class_keys[doubt.class_id],
        "model": names[doubt.model] if names else "",
        "target": target,
        "reason": reason,
    }


def _scope(judges: list[Judge], images: int, learned: int, failed: int, unknown: list[str]) -> str:
    names = " and ".join(dict.fromkeys(judge.predictions.name for judge in judges))
    if not judges:
        return (
            "The chosen models find none of these classes, so only doubled labels were looked "
            "for; train a model on them, and choose it."
        )
    sentences = [f"{names} checked {counted(images, 'image')}."]
    if learned:
        sentences.append(
            f"A model trained on {learned:,} of them, where it may have learned a wrong label "
            "and so not doubt it."
        )
    if unknown:
        more = ", …" if len(unknown) > 3 else ""
        sentences.append(f"No model knows {', '.join(unknown[:3])}{more}, so those went unchecked.")
    if failed:
        sentences.append(f"{counted(failed, 'image')} could not be read.")
    return " ".join(sentences)

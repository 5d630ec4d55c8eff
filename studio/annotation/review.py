"""The places where the labels deserve a second look, most doubtful first."""

from collections.abc import Sequence
from itertools import compress, islice
from pathlib import Path

import numpy as np

from backends.common.box_ops import xyxy_iou
from backends.common.errors import NadirError
from studio.annotation.doubts import Doubt, find_doubts
from studio.annotation.judges import Judge, boxes_of, is_finished, judges_of, shares_a_class
from studio.annotation.proposals import shape_of
from studio.common.progress import Progress, quietly, tracked
from studio.common.words import counted
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.predictions import Predictions
from studio.datasets.revisions import Json, to_rows
from studio.formats.read_predictions import read_predictions
from studio.inference.predict import predict
from studio.workspace.archive import unpacked
from studio.workspace.runs import Run

LONGEST = 500
ANSWERED = 0.7
"""The IoU from which a box that the user turned down answers a doubt."""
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


def review_queue(
    dataset: Dataset, runs: Sequence[Run], mapping: str = "", progress: Progress = quietly
) -> Json:
    """Give the `items` to look at, and in `scope` what was checked and what could not be."""
    samples = [sample for sample in dataset.samples if sample.has_finished_part]
    if not samples:
        raise NadirError(f"{dataset.name} has no labels to review; mark an image done first.")
    runs = _worth_running(runs, dataset, mapping)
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
    judges, class_ids = judges_of(dataset, samples, models, mapping)
    knows = np.zeros((len(judges), len(dataset.classes)), dtype=bool)
    for row, judge in zip(knows, judges, strict=True):
        row[judge.class_ids[judge.class_ids >= 0]] = True
    images = (
        (sample.name, sample.labels.renumbered(class_ids), boxes_of(sample, judges))
        for sample in tracked(samples, "Looking for label errors", progress)
    )
    doubts = find_doubts(images, knows) if dataset.classes else []
    by_name = {sample.name: sample for sample in samples}
    learned = _learned(samples, judges)
    items = (_item(d, dataset, by_name[d.image], judges, d.image in learned) for d in doubts)
    open_items = (item for item in items if _is_open(item, by_name[item["image"]]))
    unknown = list(compress(dataset.classes, knows.sum(0)[class_ids] == 0))
    scope = _scope(judges, len(samples), len(learned), len(failed), unknown)
    return {"items": list(islice(open_items, LONGEST)), "scope": scope}


def _worth_running(runs: Sequence[Run], dataset: Dataset, mapping: str) -> Sequence[Run]:
    """Leave out the models that have none of the dataset's classes, unless all are such."""

    def may_judge(run: Run) -> bool:
        if not run.is_model:
            return True
        return shares_a_class(dataset, Predictions(run.name, run.model().card.classes, {}), mapping)

    return list(filter(may_judge, runs)) or runs


def _learned(samples: list[Sample], judges: list[Judge]) -> set[str]:
    """Name the images that a judge trained on."""
    trained = {image for judge in judges for image in judge.trained_on()}
    return {s.name for s in samples if trained and s.path.is_file() and s.content_hash in trained}


def _predictions(
    run: Run, dataset: Dataset, samples: list[Sample], progress: Progress
) -> Predictions:
    if run.is_model:
        return predict(run.model(), samples, progress=progress)
    return read_predictions(unpacked(Path(run.source)), dataset, samples, run.classes or None)


def _is_open(item: Json, sample: Sample) -> bool:
    """Tell whether the user has yet to answer a doubt. Nothing is missing from unfinished parts."""
    box = np.array([(item["target"] or item)["box"]])
    if not (item["target"] or is_finished(box, sample)[0]):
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
    shape: Json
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
        reason += " A model was trained on this image."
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
            f"A model was trained on {learned:,} of them, where it may have learned a wrong label "
            "and so not doubt it."
        )
    if unknown:
        more = ", …" if len(unknown) > 3 else ""
        sentences.append(f"No model knows {', '.join(unknown[:3])}{more}, so those went unchecked.")
    if failed:
        sentences.append(f"{counted(failed, 'image')} could not be read.")
    return " ".join(sentences)

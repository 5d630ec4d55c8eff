"""Finding what in a dataset would make a score mislead."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from backends.common.box_ops import corners_area, corners_iou, xyxy_iou, xyxy_sides
from studio.common.progress import Progress, quietly, tracked
from studio.common.words import counted
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.finished import as_scored
from studio.datasets.labels import Labels
from studio.formats.notes import named
from studio.media.picture_hash import HashIndex
from studio.workflows.scoring import scorable
from studio.workspace.picture_hashes import hash_of

SPLIT_ORDER = ("train", "val", "test")
DOUBLED_IOU = 0.9
NEAREST_BOXES = 8
RARE_BELOW = 10
Row = dict[str, Any]


@dataclass(frozen=True)
class Findings:
    dataset: str
    images: int
    near_duplicates: list[Row]
    doubled_boxes: list[Row]
    degenerate_boxes: list[Row]
    rare_classes: list[Row]
    notes: list[str]
    skipped: list[str]

    @property
    def summary(self) -> dict[str, Any]:
        """What `nadir check --json` prints."""
        return asdict(self) | {
            "near_duplicates": [[row["image"], row["twin"]] for row in self.near_duplicates],
            "near_duplicate_details": self.near_duplicates,
        }

    @property
    def sentences(self) -> list[str]:
        """One for each kind of problem that was found."""
        found = []
        for split, other in dict.fromkeys(map(_splits, self.near_duplicates)):
            names = [row["image"] for row in self.near_duplicates if _splits(row) == (split, other)]
            found += named(f"In {split} with a near-duplicate in {other}", "image", names)
        for fact, rows in (
            ("Labelled twice", self.doubled_boxes),
            ("Under a pixel wide or high", self.degenerate_boxes),
        ):
            if rows:
                found.append(f"{fact}: {counted(len(rows), 'box')}, as in {rows[0]['image']}.")
        if self.rare_classes:
            classes = ", ".join(f"{row['class']} ({row['objects']})" for row in self.rare_classes)
            found.append(f"Too rare to score, with under {RARE_BELOW} scored objects: {classes}.")
        return found or [f"No problem was found in {counted(self.images, 'image')}."]

    @property
    def tables(self) -> dict[str, list[Row]]:
        tables = {
            "Near-duplicates": self.near_duplicates,
            "Doubled boxes": self.doubled_boxes,
            "Degenerate boxes": self.degenerate_boxes,
        }
        return {title: rows for title, rows in tables.items() if rows}


def check_dataset(dataset: Dataset, progress: Progress = quietly) -> Findings:
    near_duplicates, notes = _near_duplicates(dataset, progress)
    return Findings(
        dataset.name,
        len(dataset.samples),
        near_duplicates,
        _boxes(dataset, _doubled),
        _boxes(dataset, _degenerate),
        _rare_classes(dataset),
        [*dataset.notes, *notes],
        dataset.skipped,
    )


def _splits(row: Row) -> tuple[str, str]:
    return row["split"], row["twin_split"]


def _near_duplicates(dataset: Dataset, progress: Progress) -> tuple[list[Row], list[str]]:
    """Give each image's twin in each earlier split, and notes on what could not be compared."""
    present = {sample.split for sample in dataset.samples} - {""}
    splits = [*(s for s in SPLIT_ORDER if s in present), *sorted(present - {*SPLIT_ORDER})]
    if len(splits) < 2:
        return [], ["There are no two splits, so no images were compared."]
    members: dict[str, list[Sample]] = {s: [] for s in splits}
    hashes = {}
    for sample in tracked([s for s in dataset.samples if s.split], "Comparing images", progress):
        members[sample.split].append(sample)
        hashes[sample.name] = hash_of(sample)
    rows = []
    for earlier, later in combinations(splits, 2):
        index = HashIndex([hashes[sample.name] or "" for sample in members[earlier]])
        for sample in members[later]:
            if twin := index.nearest(hashes[sample.name] or ""):
                other = {"twin": members[earlier][twin.position].name, "twin_split": earlier}
                rows.append({"image": sample.name, "split": later, **other, "bits": twin.bits})
    flat = [name for name, each in hashes.items() if each == ""]
    unread = [name for name, each in hashes.items() if each is None]
    return rows, [
        *named("Too flat to compare", "image", flat),
        *named("Unreadable, so not compared", "image", unread),
    ]


def _boxes(dataset: Dataset, is_faulty: Callable[[Labels], NDArray[np.bool_]]) -> list[Row]:
    rows = []
    for sample in dataset.samples:
        if len(objects := sample.labels.objects):
            for label in objects[is_faulty(objects)]:
                box = [round(value, 2) for value in label.xyxy]
                rows.append(
                    {"image": sample.name, "class": dataset.classes[label.class_id], "xyxy": box}
                )
    return rows


def _doubled(objects: Labels) -> NDArray[np.bool_]:
    """Mark each box that nearly coincides with an earlier one of its class."""
    nearest = range(1, min(NEAREST_BOXES, len(objects)) + 1)
    _, others = KDTree(objects.xyxy).query(objects.xyxy, k=list(nearest))
    is_earlier = others < np.arange(len(objects))[:, None]
    same_class = objects.class_id[others] == objects.class_id[:, None]
    coincides = xyxy_iou(objects.xyxy[:, None], objects.xyxy[others]) >= DOUBLED_IOU
    later, column = np.nonzero(is_earlier & same_class & coincides)
    doubled = np.zeros(len(objects), dtype=bool)
    if len(later):
        # Oriented boxes that cross have one hull. Upright ones have no corners, and give NaN.
        corners = objects.corners.reshape(-1, 4, 2)
        cross = corners_iou(corners[later], corners[others[later, column]]) < DOUBLED_IOU
        doubled[later[~cross]] = True
    return doubled


def _degenerate(objects: Labels) -> NDArray[np.bool_]:
    # Normalised coordinates give a side of one pixel back as a little less.
    is_thin = xyxy_sides(objects.xyxy).min(axis=1) < 0.99
    return is_thin | (corners_area(objects.corners.reshape(-1, 4, 2)) < 0.99)


def _rare_classes(dataset: Dataset) -> list[Row]:
    is_labelled = any(sample.has_finished_part for sample in dataset.samples)
    counts = np.zeros(len(dataset.classes), dtype=int)
    for sample in scorable(dataset, None)[0] if is_labelled else ():
        counts += np.bincount(as_scored(sample).labels.objects.class_id, minlength=len(counts))
    pairs = zip(dataset.classes, counts.tolist(), strict=True)
    return [{"class": name, "objects": count} for name, count in pairs if count < RARE_BELOW]

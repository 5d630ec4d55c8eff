"""Writing FiftyOne's samples straight into its database, where they differ from a study."""

import random
from datetime import UTC, datetime
from typing import Any, NamedTuple

import bson
from bson import ObjectId
from pymongo import InsertOne, UpdateOne

from backends.common.errors import NadirError
from studio.common.progress import Progress, tracked
from studio.datasets.dataset import Sample
from studio.evaluation.study import Study
from studio.explorer import boxes
from studio.explorer.catalog import pair_samples
from studio.explorer.fields import (
    FIELDS,
    INHERITED,
    NAME,
    OUTLINES,
    REGIONS,
    STATE,
    Stored,
    boxes_in,
    declare_figures,
    is_edited,
    labels_in,
)
from studio.explorer.results import Results, digest
from studio.workspace.renditions import rendition

BATCH = 25
MAX_BYTES = 16_500_000
"""Of one sample. MongoDB's limit of 16 MiB leaves room for some tags."""
MANY_BOXES = 10_000
"""Fewer cannot reach `MAX_BYTES`."""

Runs = dict[str, str | None]
"""The key of the run on each side."""


class EditedMeanwhile(Exception):
    """A sample was changed in the App after the study was scored."""


class Written(NamedTuple):
    """A scored image's sample."""

    key: ObjectId
    file: str
    signature: str
    is_changed: bool


class SampleWriter:
    def __init__(self, mirror: Any, study: Study) -> None:
        self._mirror = mirror
        self._study = study
        self._collection = mirror._sample_collection
        self._results = Results(study)
        self._figure_fields = declare_figures(mirror, self._results.figure_types)
        self._runs: Runs = {side: result.key for side, result in study.sides.items()}
        self._outlines = [table for table in FIELDS if mirror.has_field(OUTLINES[table])]
        self._waiting: list[Any] = []

    def write(self, progress: Progress) -> list[Written]:
        pairs = pair_samples(self._mirror, self._study.dataset)
        known = {sample.id: ObjectId(key) for key, sample in pairs.items()}
        whole = {field: {"$ne": None} for field in (*FIELDS.values(), REGIONS)}
        states = self._collection.find(whole, [f"{STATE}.signature"])
        pushed = {each["_id"]: (each.get(STATE) or {}).get("signature") for each in states}
        written = []
        for sample in tracked(self._study.truth.samples, "Writing to FiftyOne", progress):
            key = known.get(sample.id) or ObjectId()
            file = _file_of(sample)
            shown = (file, self._runs, self._figure_fields, self._results.signature(sample))
            signature = digest(shown)
            written.append(Written(key, file, signature, signature != pushed.get(key)))
            if written[-1].is_changed:
                self._queue(sample, written[-1], is_new=sample.id not in known)
        self._flush()
        return written

    def _queue(self, sample: Sample, target: Written, is_new: bool) -> None:
        before = {} if is_new else self._collection.find_one(target.key)
        if is_edited(before):
            raise EditedMeanwhile
        now = datetime.now(UTC)
        fields = self._fields(sample, before)
        fields.update(filepath=target.file, last_modified_at=now)
        fields[STATE] |= {"signature": target.signature, "written": now}
        _check_size(sample, fields)
        if is_new:
            blank = {"tags": [], "created_at": now, "_media_type": "image", "_rand": rand()}
            ids = {"_id": target.key, "_dataset_id": self._mirror._doc.id}
            self._waiting.append(InsertOne(ids | blank | fields))
        else:
            unchanged = {"_id": target.key, "last_modified_at": before.get("last_modified_at")}
            self._waiting.append(UpdateOne(unchanged, {"$set": fields}))
        if len(self._waiting) == BATCH:
            self._flush()

    def _flush(self) -> None:
        if self._waiting:
            result = self._collection.bulk_write(self._waiting)
            if result.inserted_count + result.matched_count < len(self._waiting):
                raise EditedMeanwhile
            self._waiting = []

    def _fields(self, sample: Sample, before: Stored) -> Stored:
        figures = self._results.figures(sample)
        fields, shelf = self._boxes(sample, before)
        fields |= {field: figures[column] for column, field in self._figure_fields.items()}
        fields[NAME] = sample.name
        width, height = map(int, sample.size)
        fields["metadata"] = {"_cls": "ImageMetadata", "width": width, "height": height}
        labels = labels_in(fields)
        fields[STATE] = {"image": sample.id, "runs": self._runs, "labels": labels, "shelf": shelf}
        fields[STATE][INHERITED] = before.get("tags", [])
        return fields

    def _boxes(self, sample: Sample, before: Stored) -> tuple[Stored, str]:
        """Return the fields of boxes, and the shelf.

        Marked boxes that leave a sample, with their run or under a threshold, wait on the shelf
        for their return.
        """
        state = before.get(STATE) or {}
        shelf = boxes.unpack(state.get("shelf"))
        shown = {table: boxes.shown_boxes(before, table) for table in FIELDS}
        owners = _owners(self._runs)
        # A sample of the first release does not name its own runs.
        for table, owner in _owners(state.get("runs", self._mirror.info.get("runs", {}))).items():
            if owner != owners[table]:
                shelf[owner] = boxes.marked(table, shown[table]) + shelf.get(owner, [])
                shown[table] = []
        fields: Stored = {}
        for table, owner in owners.items():
            earlier = shown[table] + shelf.get(owner, [])
            fresh = self._results.boxes(table, sample)
            detections, shelf[owner] = boxes.replace_boxes(table, fresh, earlier)
            fields[FIELDS[table]] = {"_cls": "Detections", "detections": detections}
            if table in self._outlines:
                outlines = [boxes.take_outline(d, table) for d in detections if "points" in d]
                fields[OUTLINES[table]] = {"_cls": "Polylines", "polylines": outlines}
        earlier = boxes_in(before, REGIONS) + shelf.get(REGIONS, [])
        fresh = self._results.regions(sample)
        regions, shelf[REGIONS] = boxes.replace_boxes("objects", fresh, earlier)
        fields[REGIONS] = {"_cls": "Detections", "detections": regions}
        return fields, boxes.pack(shelf)


def rand() -> float:
    """Draw the number by which FiftyOne shuffles samples."""
    return random.uniform(0.999, 1)


def _file_of(sample: Sample) -> str:
    try:
        return str(rendition(sample.path))
    except NadirError:
        # FiftyOne shows a damaged file as such, and its boxes still count in the views.
        return str(sample.path)


def _check_size(sample: Sample, fields: Stored) -> None:
    count = sum(len(boxes_in(fields, field)) for field in FIELDS.values())
    if count > MANY_BOXES and len(bson.encode(fields)) > MAX_BYTES:
        raise NadirError(
            f"{sample.name} has {count:,} labels and detections, which is over FiftyOne's limit "
            "of 16 MB for one image; browse one run, or cut the image into tiles."
        )


def _owners(runs: Runs) -> dict[str, str]:
    """Return the place on the shelf for each field's boxes."""
    a = f"run {runs.get('a')}"
    b = f"run {runs.get('b')}"
    return {"objects": "labels", "a": a, "b": f"{b} again" if a == b else b}

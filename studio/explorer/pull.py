"""Labels that were edited in the FiftyOne App, merged into the workspace as revisions."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
from bson import ObjectId

from backends.common.box_ops import move_points, xyxy_sides
from studio.annotation import editing
from studio.annotation.classes import MAX_CLASS_NAME, name_class
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.revisions import Json
from studio.evaluation.columns import Floats
from studio.evaluation.slices import OCCLUSIONS
from studio.explorer.catalog import find_mirror, pair_samples
from studio.explorer.fields import FIELDS, STATE, is_edited, labels_in
from studio.workspace.datasets import browse_dataset

NEW_ROW = {"role": "object", "occlusion": 0, "truncation": 0}
ROUNDING = 0.02
"""Pixels by which a box may differ after its way through FiftyOne."""


def pull(dataset: Dataset) -> int:
    """Save the App's label edits as revisions, and return the number of images that had any."""
    mirror = find_mirror(dataset)
    return 0 if mirror is None or not mirror.has_field(STATE) else _pull(mirror, dataset)


def _pull(mirror: Any, dataset: Dataset) -> int:
    started = datetime.now(UTC)
    touched = {
        f"{STATE}.labels": {"$exists": True},
        "$expr": {"$ne": ["$last_modified_at", f"${STATE}.written"]},
    }
    if since := mirror.info.get("pulled"):
        touched["last_modified_at"] = {"$gte": since}
    targets = mirror._sample_collection.find(touched, [STATE, "metadata", FIELDS["objects"]])
    edited = list(filter(is_edited, targets))
    samples = pair_samples(mirror, dataset) if edited else {}
    known = [target for target in edited if str(target["_id"]) in samples]
    for target in known:
        now = labels_in(target)
        _merge(dataset.source, samples[str(target["_id"])], target[STATE]["labels"], now)
        _mark_pulled(mirror, target["_id"], now)
    if known:
        # The App may hold these samples in memory, and would write their old state back.
        mirror.reload()
    # An edit of an image that this source does not list must be found again later.
    if len(known) == len(edited):
        # The margin covers an edit that was being written while this looked.
        mirror.info["pulled"] = started - timedelta(seconds=2)
        mirror.save()
    return len(known)


def _mark_pulled(mirror: Any, key: ObjectId, labels: dict[str, Json]) -> None:
    # Saving the sample would change its version, and the App would refuse the user's next edit.
    changes = {f"{STATE}.signature": None, f"{STATE}.labels": labels}
    mirror._sample_collection.update_one({"_id": key}, {"$set": changes})


def _merge(source: Path, sample: Sample, before: dict[str, Json], now: dict[str, Json]) -> None:
    """Save the differences label by label, so that edits made in Nadir since the push stand too."""
    dataset = browse_dataset(source, sample.name)
    image = dataset.present_name(sample.id, sample.name)
    edit, base = editing.load(dataset, image)
    names = dict(zip(dataset.class_keys, dataset.classes, strict=True))
    rows = list(edit.labels)
    boxes = np.array([row["box"] for row in edit.labels]).reshape(-1, 4)
    for key in {**before, **now}:
        old = before.get(key, {})
        new = now.get(key, {})
        if old == new:
            continue
        # Finding the new box there already means that an interrupted pull had saved it.
        places = [*_places_of(old, rows, boxes, names), *_places_of(new, rows, boxes, names)]
        if places:
            rows[places[0]] = _changed(rows[places[0]], old, new, source) if new else {}
            # A row stands for one label only.
            boxes[places[0]] = np.nan
        elif new:
            rows.append(_changed(NEW_ROW, {}, new, source))
    merged = replace(edit, labels=[row for row in rows if row])
    # Opened again, since a changed label may have added a class.
    editing.save(browse_dataset(source), image, merged, base, "FiftyOne")


def _places_of(label: Json, rows: list[Json], boxes: Floats, names: dict[str, str]) -> list[int]:
    """List the rows that have a label's box, those of its class first."""
    if not label:
        return []
    near = np.flatnonzero(np.abs(boxes[:, 0] - label["box"][0]) <= ROUNDING)
    same = near[(np.abs(boxes[near] - label["box"]) <= ROUNDING).all(1)].tolist()
    objects = (place for place in same if rows[place]["role"] == "object")
    return sorted(objects, key=lambda place: names.get(rows[place]["class"]) != label["label"])


def _changed(row: Json, old: Json, new: Json, source: Path) -> Json:
    changes = {name: value for name, value in new.items() if value != old.get(name)}
    row = dict(row)
    if "box" in changes:
        if "corners" in row:
            row["corners"] = _fitted(row["corners"], row["box"], new["box"])
        row["box"] = new["box"]
        row.pop("area", None)
    if "label" in changes:
        # Refusing a long name would block every later pull, and the App in which to mend it.
        name = new["label"].strip()[:MAX_CLASS_NAME]
        row["class"] = name_class(browse_dataset(source), name)
    if changes.get("occlusion") in OCCLUSIONS:
        row["occlusion"] = OCCLUSIONS.index(new["occlusion"])
    if changes.get("truncated") is not None:
        row["truncation"] = int(new["truncated"])
    return row


def _fitted(corners: list[float], hull: list[float], new_hull: list[float]) -> list[float]:
    """Move and stretch an oriented box's corners as its hull was."""
    zoom = xyxy_sides(np.array(new_hull)) / xyxy_sides(np.array(hull)).clip(1e-9)
    at_origin = move_points(corners, offset=np.negative(hull[:2]))
    return list(move_points(at_origin, zoom, new_hull[:2]).round(2).tolist())

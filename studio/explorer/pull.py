"""Labels that were edited in the FiftyOne App, merged into the workspace as revisions."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import fiftyone as fo
import numpy as np
from bson import ObjectId

from studio.annotation import editing
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.revisions import Json
from studio.evaluation.slices import OCCLUSIONS
from studio.explorer.catalog import find_mirror, pair_samples
from studio.explorer.fields import FIELDS, STATE, editable
from studio.workspace.datasets import browse_dataset

NEW_ROW = {"role": "object", "occlusion": 0, "truncation": 0}
ROUNDING = 0.02
"""Pixels by which a box may differ after its way through FiftyOne."""


def pull(dataset: Dataset) -> int:
    """Save the App's label edits as revisions, and return the number of images that had any."""
    mirror = find_mirror(dataset)
    return 0 if mirror is None or not mirror.has_field(STATE) else _pull(mirror, dataset)


def labels_in(target: Any) -> dict[str, Json]:
    """Return a FiftyOne sample's labels as they are now, by their ids."""
    size = (target.metadata.width, target.metadata.height)
    present = target[FIELDS["objects"]].detections if target[FIELDS["objects"]] else []
    finished = (box for box in present if (box.label or "").strip() and box.bounding_box)
    return {box.id: editable(box, size) for box in finished}


def _pull(mirror: Any, dataset: Dataset) -> int:
    started = datetime.now(UTC)
    since = mirror.info.get("pulled")
    touched = mirror.match(fo.ViewField("last_modified_at") >= since) if since else mirror
    targets = touched.exists(STATE).select_fields([STATE, "metadata", FIELDS["objects"]])
    edited = [target for target in targets if labels_in(target) != target[STATE]["labels"]]
    samples = pair_samples(mirror, dataset) if edited else {}
    known = [target for target in edited if target.id in samples]
    for target in known:
        now = labels_in(target)
        _merge(dataset.source, samples[target.id], target[STATE]["labels"], now)
        _mark_pulled(mirror, target.id, now)
    if known:
        # The App may hold these samples in memory, and would write their old state back.
        mirror.reload()
    # An edit of an image that this source does not list must be found again later.
    if len(known) == len(edited):
        # The margin covers an edit that was being written while this looked.
        mirror.info["pulled"] = started - timedelta(seconds=2)
        mirror.save()
    return len(known)


def _mark_pulled(mirror: Any, sample_id: str, labels: dict[str, Json]) -> None:
    # Saving the sample would change its version, and the App would refuse the user's next edit.
    changes = {f"{STATE}.signature": None, f"{STATE}.labels": labels}
    mirror._sample_collection.update_one({"_id": ObjectId(sample_id)}, {"$set": changes})


def _merge(source: Path, sample: Sample, before: dict[str, Json], now: dict[str, Json]) -> None:
    """Save the differences label by label, so that edits made in Nadir since the push stand too."""
    dataset = browse_dataset(source, sample.name)
    image = dataset.present_name(sample.id, sample.name)
    edit, base = editing.load(dataset, image)
    names = dict(zip(dataset.class_keys, dataset.classes, strict=True))
    rows = list(edit.labels)
    for key in {**before, **now}:
        old = before.get(key, {})
        new = now.get(key, {})
        if old == new:
            continue
        # Finding the new box there already means that an interrupted pull had saved it.
        places = [*_places_of(old, rows, names), *_places_of(new, rows, names)]
        if new and places:
            rows[places[0]] = _changed(rows[places[0]], old, new, source)
        elif new:
            rows.append(_changed(NEW_ROW, {}, new, source))
        elif places:
            del rows[places[0]]
    # Opened again, since a changed label may have added a class.
    editing.save(browse_dataset(source), image, replace(edit, labels=rows), base, "FiftyOne")


def _places_of(label: Json, rows: list[Json], names: dict[str, str]) -> list[int]:
    """List the rows that have a label's box, those of its class first."""
    if not label:
        return []
    same = (
        place
        for place, row in enumerate(rows)
        if row["role"] == "object" and np.allclose(row["box"], label["box"], rtol=0, atol=ROUNDING)
    )
    return sorted(same, key=lambda place: names.get(rows[place]["class"]) != label["label"])


def _changed(row: Json, old: Json, new: Json, source: Path) -> Json:
    changes = {name: value for name, value in new.items() if value != old.get(name)}
    row = dict(row)
    if "box" in changes:
        row["box"] = new["box"]
        row.pop("corners", None)
        row.pop("area", None)
    if "label" in changes:
        # Refusing a long name would block every later pull, and the App in which to mend it.
        name = new["label"].strip()[: editing.MAX_CLASS_NAME]
        row["class"] = editing.name_class(browse_dataset(source), name)
    if changes.get("occlusion") in OCCLUSIONS:
        row["occlusion"] = OCCLUSIONS.index(new["occlusion"])
    if changes.get("truncated") is not None:
        row["truncation"] = int(new["truncated"])
    return row

"""Labels that were edited in the FiftyOne App, merged into the workspace as revisions."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import fiftyone as fo
import numpy as np
from bson import ObjectId

from studio.annotation import editing
from studio.datasets.dataset import Dataset
from studio.datasets.revisions import Json
from studio.evaluation.slices import OCCLUSIONS
from studio.explorer.catalog import find_mirror, pair_samples
from studio.explorer.fields import FIELDS, STATE, editable
from studio.workspace.datasets import open_dataset


def pull(dataset: Dataset) -> int:
    """Save the App's label edits as revisions, and return the number of images that had any."""
    mirror = find_mirror(dataset)
    return 0 if mirror is None or not mirror.has_field(STATE) else _pull(mirror, dataset)


def labels_in(target: Any) -> dict[str, Json]:
    """Return a FiftyOne sample's labels as they are now, by their ids."""
    size = (target.metadata.width, target.metadata.height)
    present = target[FIELDS["objects"]].detections if target[FIELDS["objects"]] else []
    return {d.id: editable(d, size) for d in present if d.label and d.bounding_box}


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
        _merge(dataset.source, samples[target.id].name, target[STATE]["labels"], now)
        _mark_pulled(mirror, target.id, now)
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


def _merge(source: Path, image: str, before: dict[str, Json], now: dict[str, Json]) -> None:
    """Label by label, so that edits made in Nadir since the push stand as well."""
    edit, base = editing.load(open_dataset(source), image)
    rows = list(edit.labels)
    for key in (key for key in {**before, **now} if before.get(key) != now.get(key)):
        old, new = before.get(key), now.get(key)
        place = _find(rows, old) if old else None
        # Finding the new box there already means that an interrupted pull had saved it.
        place = _find(rows, new) if place is None and new else place
        if new is None:
            rows = [row for i, row in enumerate(rows) if i != place]
        elif place is None:
            rows.append(
                _changed({"role": "object", "occlusion": 0, "truncation": 0}, {}, new, source)
            )
        else:
            rows[place] = _changed(rows[place], old or {}, new, source)
    editing.save(open_dataset(source), image, replace(edit, labels=rows), base, "FiftyOne")


def _find(rows: list[Json], label: Json) -> int | None:
    same = [
        i for i, row in enumerate(rows)
        if row["role"] == "object" and np.allclose(row["box"], label["box"], rtol=0, atol=0.02)
    ]  # fmt: skip
    return next((i for i in same if rows[i]["class"] == label["label"]), next(iter(same), None))


def _changed(row: Json, old: Json, new: Json, source: Path) -> Json:
    changes: dict[str, Any] = {name: value for name, value in new.items() if value != old.get(name)}
    row = dict(row)
    if "box" in changes:
        row = {name: v for name, v in row.items() if name not in ("corners", "area")} | {
            "box": new["box"]
        }
    if "label" in changes:
        row["class"] = editing.name_class(open_dataset(source), new["label"])
    if changes.get("occlusion") in OCCLUSIONS:
        row["occlusion"] = OCCLUSIONS.index(new["occlusion"])
    if changes.get("truncated") is not None:
        row["truncation"] = int(new["truncated"])
    return row

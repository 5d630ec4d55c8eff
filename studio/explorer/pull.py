"""Labels that were edited in the FiftyOne App, merged into the workspace as revisions."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import fiftyone as fo
import numpy as np

from studio.annotation import editing
from studio.datasets.revisions import Json
from studio.evaluation.slices import OCCLUSIONS
from studio.explorer.fields import FIELDS, NAME, STATE, dataset_name, editable
from studio.workspace.datasets import open_dataset


def pull(source: Path) -> int:
    """Gives the number of images that had edits."""
    if not fo.dataset_exists(name := dataset_name(source)):
        return 0
    dataset, edited = fo.load_dataset(name), 0
    dataset.reload()
    started, since = datetime.now(UTC), dataset.info.get("pulled")
    touched = dataset.match(fo.ViewField("last_modified_at") >= since) if since else dataset
    field, samples = FIELDS["objects"], open_dataset(source).by_name
    for target in touched.select_fields([NAME, STATE, field]):
        if not (sample := samples.get(target[NAME])):
            continue
        present = target[field].detections if target[field] else []
        now = {d.id: editable(d, sample.size) for d in present if d.label and d.bounding_box}
        if now != (before := target[STATE]["labels"]):
            _merge(source, sample.name, before, now)
            target[STATE] = {"signature": None, "labels": now}
            target.save()
            edited += 1
    # The margin covers an edit that was being written while this looked.
    dataset.info["pulled"] = started - timedelta(seconds=2)
    dataset.save()
    return edited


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

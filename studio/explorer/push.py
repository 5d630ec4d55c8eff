"""Writing a study into FiftyOne. Doing it again changes only what differs, and keeps tags."""

import hashlib
from collections.abc import Iterator
from typing import Any

import fiftyone as fo

from backends.common.errors import NadirError
from studio.common.palette import SIDE_COLOURS
from studio.common.progress import Progress, tracked
from studio.datasets.dataset import Sample
from studio.evaluation.study import Study
from studio.explorer.boxes import marked, pack, replace_boxes, unpack
from studio.explorer.catalog import mirror_for, pair_samples
from studio.explorer.fields import FIELDS, NAME, REGIONS, STATE, declare, offer_editing, relative
from studio.explorer.pull import labels_in
from studio.explorer.views import keep_patch_tags, save_views
from studio.workspace.renditions import rendition

BATCH = 100

Rows = dict[str, list[dict[Any, Any]]]
"""One image's rows of each table."""
Runs = dict[str, str | None]
"""The key of the run on each side."""


class EditedMeanwhile(Exception):
    """A label was changed in the App after the study was scored."""


def push(study: Study, progress: Progress) -> tuple[Any, set[str]]:
    """Return the FiftyOne dataset, and the files that it shows."""
    mirror = mirror_for(study.dataset)
    mirror.media_type = "image"
    declare(mirror)
    keep_patch_tags(mirror)
    signatures = _write_samples(mirror, study, progress)
    digest = _digest((list(signatures.values()), study.scope, list(study.sides)))
    if mirror.info.get("views") != digest:
        progress("Saving FiftyOne's views", 0, 0)
        # An image that these runs cannot be scored on keeps its tags, and drops out of the views.
        unscored = [key for key in mirror.values("id") if key not in signatures]
        save_views(mirror, mirror.exclude(unscored) if unscored else mirror, study)
        mirror.info["views"] = digest
    _describe(mirror, study)
    return mirror, {file for file, _ in signatures.values()}


def _write_samples(mirror: Any, study: Study, progress: Progress) -> dict[str, tuple[str, str]]:
    """Return the file and the signature of each scored image, by its FiftyOne id."""
    known = {sample.id: key for key, sample in pair_samples(mirror, study.dataset).items()}
    pushed = dict(zip(*mirror.values(["id", f"{STATE}.signature"]), strict=True))
    runs: Runs = {side: result.key for side, result in study.sides.items()}
    signatures = {}
    new = []
    for sample, file, rows in _images(study, progress):
        signature = _digest((file, sample.name, runs, rows, sample.labels.regions.tolist()))
        key = known.get(sample.id)
        signatures[sample.id] = (file, signature)
        if key and pushed[key] == signature:
            continue
        target = mirror[key] if key else fo.Sample(filepath=file)
        if key:
            target.reload()
            if labels_in(target) != target[STATE]["labels"]:
                raise EditedMeanwhile
        state = _fill(target, sample, rows, runs, mirror.info.get("runs", {}))
        target.filepath = file
        target[STATE] = state | {"signature": signature}
        if key:
            target.save()
        else:
            new.append(target)
        if len(new) == BATCH:
            mirror.add_samples(new)
            new = []
    mirror.add_samples(new)
    pairs = pair_samples(mirror, study.dataset)
    return {key: signatures[s.id] for key, s in pairs.items() if s.id in signatures}


def _images(study: Study, progress: Progress) -> Iterator[tuple[Sample, str, Rows]]:
    tables = {name: study.tables[name] for name in ("objects", *study.sides)}
    by_image = {name: rows.groupby("image").indices for name, rows in tables.items()}
    records = {name: rows.to_dict("records") for name, rows in tables.items()}
    for sample in tracked(study.truth.samples, "Writing to FiftyOne", progress):
        rows = {t: [records[t][i] for i in by_image[t].get(sample.name, [])] for t in records}
        try:
            file = rendition(sample.path)
        except NadirError:
            # FiftyOne shows a damaged file as such, and its boxes still count in the views.
            file = sample.path
        yield sample, str(file), rows


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _fill(target: Any, sample: Sample, rows: Rows, runs: Runs, first_runs: Runs) -> dict[str, Any]:
    """Set a sample's fields, and return its state.

    Marked boxes that leave it, with their run or under a threshold, wait on a shelf for their
    return. `first_runs` are the runs of a sample that does not name its own.
    """
    state = target[STATE] if target.has_field(STATE) else {}
    shelf = unpack(state.get("shelf"))
    earlier = state.get("runs", first_runs)
    shown = {table: _stored(target, field) for table, field in FIELDS.items()}
    owners = _owners(runs)
    for table, owner in _owners(earlier).items():
        if owner != owners[table]:
            shelf[owner] = marked(table, shown[table]) + shelf.get(owner, [])
            shown[table] = []
    for table, field in FIELDS.items():
        before = shown[table] + shelf.get(owners[table], [])
        boxes, shelf[owners[table]] = replace_boxes(table, rows.get(table, []), before, sample.size)
        target[field] = fo.Detections(detections=boxes)
    regions = (relative(region, sample.size) for region in sample.labels.regions)
    ignored = [fo.Detection(label="ignored", bounding_box=box) for box in regions]
    target[REGIONS] = fo.Detections(detections=ignored)
    target[NAME] = sample.name
    target.metadata = fo.ImageMetadata(width=sample.size[0], height=sample.size[1])
    return {"image": sample.id, "runs": runs, "labels": labels_in(target), "shelf": pack(shelf)}


def _owners(runs: Runs) -> dict[str, str]:
    """Return the place on the shelf for each field's boxes."""
    a = f"run {runs.get('a')}"
    b = f"run {runs.get('b')}"
    return {"objects": "labels", "a": a, "b": f"{b} again" if a == b else b}


def _stored(target: Any, field: str) -> list[dict[str, Any]]:
    present = target[field].detections if target.has_field(field) and target[field] else []
    return [detection.to_dict() for detection in present if detection.bounding_box]


def _describe(dataset: Any, study: Study) -> None:
    sides = ", ".join(f"{FIELDS[side]} is {model.name}" for side, model in study.sides.items())
    dataset.description = f"{study.scope} {sides}."
    dataset.classes = {FIELDS["objects"]: study.truth.classes}
    if not dataset.app_config.color_scheme:
        colours = {"objects": "#22c55e", **SIDE_COLOURS}
        fields = [
            {"path": FIELDS[table], "fieldColor": colour} for table, colour in colours.items()
        ]
        fields.append({"path": REGIONS, "fieldColor": "#94a3b8"})
        dataset.app_config.color_scheme = fo.ColorScheme(
            color_by="field", fields=fields, opacity=0.9
        )
        shown = [*FIELDS.values(), REGIONS]
        dataset.app_config.sidebar_groups = [
            fo.SidebarGroupDocument(name="labels", paths=shown),
            fo.SidebarGroupDocument(name="tags", paths=["tags", "_label_tags"]),
        ]
    dataset.save()
    offer_editing(dataset, study.truth.classes)

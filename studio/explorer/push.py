"""Writing a study into FiftyOne. Doing it again changes only what differs, and keeps tags."""

import hashlib
from typing import Any

import fiftyone as fo
import numpy as np
import pandas as pd
import supervision as sv

from studio.common.palette import SIDE_COLOURS
from studio.common.progress import Progress, tracked
from studio.datasets.dataset import Sample
from studio.evaluation.study import Study
from studio.evaluation.tables import BOX
from studio.evaluation.views import saved_views
from studio.explorer.fields import (
    ATTRIBUTES,
    FIELDS,
    NAME,
    REGIONS,
    STATE,
    dataset_name,
    declare,
    editable,
    relative,
)  # fmt: skip
from studio.workspace.renditions import rendition

OUR_VIEW = "Kept up to date by Nadir."
Rows = dict[str, list[dict[Any, Any]]]
"""One image's rows of each table."""


def push(study: Study, progress: Progress) -> tuple[Any, set[str]]:
    """Gives the FiftyOne dataset, and the files that it shows."""
    name = dataset_name(study.dataset.source)
    dataset = (
        fo.load_dataset(name) if fo.dataset_exists(name) else fo.Dataset(name, persistent=True)
    )
    dataset.reload()
    dataset.media_type = "image"
    declare(dataset)
    columns = dataset.values([NAME, "id", f"{STATE}.signature"])
    known = {
        image: (identifier, signature)
        for image, identifier, signature in zip(*columns, strict=True)
    }
    by_image = {table: rows.groupby("image").indices for table, rows in study.tables.items()}
    records = {table: rows.to_dict("records") for table, rows in study.tables.items()}
    media, signatures, new = set(), [], []
    for sample in tracked(study.truth.samples, "Writing to FiftyOne", progress):
        rows = {t: [records[t][i] for i in by_image[t].get(sample.name, [])] for t in records}
        media.add(file := str(rendition(sample.path)))
        signatures.append(signature := _digest((file, rows, sample.labels.regions.tolist())))
        identifier, pushed = known.pop(sample.name, (None, None))
        if signature != pushed:
            target = (
                dataset[identifier] if identifier else fo.Sample(filepath=file, name=sample.name)
            )
            _fill(target, sample, rows, file, signature)
            target.save() if identifier else new.append(target)
        if len(new) == 100:
            dataset.add_samples(new)
            new = []
    dataset.add_samples(new)
    # An image that this pair cannot be scored on keeps its tags, and drops out of the views.
    scored = dataset.exclude([identifier for identifier, _ in known.values()])
    if dataset.info.get("views") != (
        digest := _digest((signatures, study.scope, list(study.sides)))
    ):
        progress("Saving FiftyOne's views", 0, 0)
        _save_views(dataset, scored if known else dataset, study)
        dataset.info["views"] = digest
    _describe(dataset, study)
    return dataset, media


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _fill(target: Any, sample: Sample, rows: Rows, file: str, signature: str) -> None:
    target.filepath = file
    target.metadata = fo.ImageMetadata(width=sample.size[0], height=sample.size[1])
    for table, field in FIELDS.items():
        before = target[field].detections if target.has_field(field) and target[field] else []
        target[field] = fo.Detections(
            detections=_detections(table, rows.get(table, []), before, sample)
        )
    boxes = (relative(region, sample.size) for region in sample.labels.regions)
    target[REGIONS] = fo.Detections(
        detections=[fo.Detection(label="ignored", bounding_box=b) for b in boxes]
    )
    labels = {d.id: editable(d, sample.size) for d in target[FIELDS["objects"]].detections}
    target[STATE] = {"signature": signature, "labels": labels}


def _detections(
    table: str, rows: list[dict[Any, Any]], before: list[Any], sample: Sample
) -> list[Any]:
    """A box that was there before keeps its id, its tags and any attribute that the user added."""
    boxes = [relative([row[side] for side in BOX], sample.size) for row in rows]
    matched_previous = _match_previous(boxes, [row["label"] for row in rows], before)
    detections = []
    for i, (row, box) in enumerate(zip(rows, boxes, strict=True)):
        facts = {name: row.get(name) for name in ("label", "confidence", *ATTRIBUTES[table])}
        kept = matched_previous[i].to_dict() if i in matched_previous else {}
        identity = {"id": kept.pop("_id")} if kept else {}
        kept.pop("_cls", None)
        detections.append(fo.Detection(**(kept | identity | facts | {"bounding_box": box})))
    return detections


def _match_previous(
    boxes: list[list[float]], labels: list[str], before: list[Any]
) -> dict[int, Any]:
    if not (boxes and before):
        return {}
    old, new = (
        sv.xywh_to_xyxy(1e4 * np.array(b)) for b in ([d.bounding_box for d in before], boxes)
    )
    overlap = sv.box_iou_batch(new, old)
    merit = overlap + 0.01 * (np.array(labels)[:, None] == np.array([d.label for d in before]))
    pairs = pd.DataFrame(np.argwhere(overlap >= 0.3), columns=["new", "old"])
    pairs = pairs.iloc[np.argsort(-merit[pairs["new"], pairs["old"]], kind="stable")]
    matched_previous: dict[int, Any] = {}
    taken = set()
    for i, j in pairs.itertuples(index=False):
        if i not in matched_previous and j not in taken:
            matched_previous[i] = before[j]
            taken.add(j)
    return matched_previous


def _save_views(dataset: Any, scored: Any, study: Study) -> None:
    for name in dataset.list_saved_views():
        if dataset.get_saved_view_info(name)["description"] == OUR_VIEW:
            dataset.delete_saved_view(name)
    patches = {table: scored.to_patches(FIELDS[table]) for table in study.tables}
    for title, table, where in saved_views(study):
        view = patches[table]
        for column, values in where.items():
            view = view.match(fo.ViewField(f"{FIELDS[table]}.{column}").is_in(list(values)))
        if not dataset.has_saved_view(title):
            dataset.save_view(title, view, description=OUR_VIEW)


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

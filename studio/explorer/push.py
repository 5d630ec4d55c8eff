"""Writing a study into FiftyOne. Doing it again changes only what differs, and keeps tags."""

from datetime import UTC, datetime
from typing import Any

import fiftyone as fo
from bson import ObjectId
from fiftyone.core.odm.dataset import ActiveFields

from studio.common.palette import SIDE_COLOURS
from studio.common.progress import Progress
from studio.evaluation.geometry import HULL, ORIENTED
from studio.evaluation.study import Study
from studio.explorer.catalog import mirror_for
from studio.explorer.fields import FIELDS, OUTLINES, REGIONS, declare, offer_editing
from studio.explorer.results import digest
from studio.explorer.samples import SampleWriter, Written
from studio.explorer.views import (
    keep_patch_tags,
    patch_datasets,
    patched_fields,
    refresh_patches,
    save_views,
    views_of,
)

COLOURS = {"objects": "#22c55e", **SIDE_COLOURS}
REGION_COLOUR = "#94a3b8"
MOST_REFRESHED = 100
"""When more images have changed, making all patches anew is quicker."""


def push(study: Study, progress: Progress) -> tuple[Any, set[str]]:
    """Return the FiftyOne dataset, and the files that it shows."""
    mirror = mirror_for(study.dataset)
    mirror.media_type = "image"
    declare(mirror, oriented=study.geometry == ORIENTED)
    patches = patch_datasets(mirror)
    retagged = keep_patch_tags(mirror, patches)
    # Until this push is complete the views cannot be trusted, and the next would make them anew.
    layout = mirror.info.pop("layout", None)
    mirror.save()
    try:
        written = SampleWriter(mirror, study).write(progress)
    finally:
        # The App may hold these samples in memory, and would write their old state back.
        mirror.reload()
    progress("Saving FiftyOne's views", 0, 0)
    _update_views(mirror, study, written, layout, retagged)
    signatures = [each.signature for each in written]
    mirror.info["views"] = digest((signatures, study.scope, mirror.info["layout"]))
    _describe(mirror, study)
    return mirror, {each.file for each in written}


def _update_views(
    mirror: Any, study: Study, written: list[Written], layout: str | None, retagged: set[ObjectId]
) -> None:
    now = datetime.now(UTC)
    samples = mirror._sample_collection
    scored = {each.key for each in written}
    since = mirror.info.get("patched", now)
    touched = set(samples.distinct("_id", {"last_modified_at": {"$gt": since}}))
    changed = scored & (touched | retagged | {each.key for each in written if each.is_changed})
    fields = patched_fields(study)
    wanted = digest((sorted(scored), views_of(study), fields))
    patches = patch_datasets(mirror)
    is_intact = layout == wanted and patches.keys() == set(fields.values())
    if is_intact and len(changed) <= MOST_REFRESHED:
        refresh_patches(mirror, patches, changed)
    else:
        # An image that these runs cannot be scored on keeps its tags, and drops out of the views.
        unscored = [str(key) for key in samples.distinct("_id") if key not in scored]
        save_views(mirror, mirror.exclude(unscored) if unscored else mirror, study)
    mirror.info.update(layout=wanted, patched=now)


def _describe(dataset: Any, study: Study) -> None:
    sides = ", ".join(f"{FIELDS[side]} is {model.name}" for side, model in study.sides.items())
    dataset.description = f"{study.scope} {sides}."
    dataset.classes = {FIELDS["objects"]: study.truth.classes}
    config = dataset.app_config
    if not config.color_scheme:
        colours = [*_colours(FIELDS), {"path": REGIONS, "fieldColor": REGION_COLOUR}]
        config.color_scheme = fo.ColorScheme(color_by="field", fields=colours, opacity=0.9)
        config.sidebar_groups = [
            fo.SidebarGroupDocument(name="labels", paths=[*FIELDS.values(), REGIONS]),
            fo.SidebarGroupDocument(name="tags", paths=["tags", "_label_tags"]),
        ]
    if dataset.info.get("geometry", HULL) != study.geometry:
        _show_geometry(config, study.geometry)
        dataset.info["geometry"] = study.geometry
    dataset.save()
    offer_editing(dataset, study.truth.classes)


def _colours(fields: dict[str, str]) -> list[dict[str, str]]:
    return [{"path": fields[table], "fieldColor": colour} for table, colour in COLOURS.items()]


def _show_geometry(config: Any, geometry: str) -> None:
    """Draw oriented boxes in place of their hulls, or hulls again."""
    shown = OUTLINES if geometry == ORIENTED else FIELDS
    config.active_fields = ActiveFields(exclude=False, paths=[*shown.values(), REGIONS])
    colours = config.color_scheme.fields or []
    coloured = {each["path"] for each in colours}
    missing = [each for each in _colours(shown) if each["path"] not in coloured]
    config.color_scheme.fields = [*colours, *missing]

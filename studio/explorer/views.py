"""The saved patch views, and the tags that users put on their patches.

FiftyOne copies a field's boxes into a dataset of patches, which all our views of that field filter.
"""

import json
from collections.abc import Collection, Iterator
from typing import Any

import fiftyone as fo
from bson import ObjectId

from studio.evaluation.geometry import ORIENTED
from studio.evaluation.study import Selection, Study
from studio.evaluation.views import saved_views
from studio.explorer.fields import (
    FIELDS,
    INHERITED,
    OURS,
    OUTLINES,
    PATCH_TAGS,
    STATE,
    Stored,
    boxes_in,
    list_path,
)
from studio.explorer.results import occlusion_attribute
from studio.explorer.samples import rand

FROM_SAMPLE = ["filepath", "metadata", "tags", "created_at", "last_modified_at", "_media_type"]


def patched_fields(study: Study) -> dict[str, str]:
    """Give, for each table, the field whose patches the views show."""
    fields = OUTLINES if study.geometry == ORIENTED else FIELDS
    return {table: fields[table] for table in ("objects", *study.sides)}


def views_of(study: Study) -> list[Selection]:
    """List the saved views, with the attributes as FiftyOne has them."""
    renamed = {"occlusion": occlusion_attribute(study)}
    return [
        view._replace(where={renamed.get(key, key): values for key, values in view.where.items()})
        for view in saved_views(study)
    ]


def patch_datasets(mirror: Any) -> dict[str, Any]:
    """Find the patches behind our views, by field. Loading each view would take seconds."""
    stages = (json.loads(stage) for view in _our_views(mirror) for stage in view.view_stages)
    settings = [dict(stage["kwargs"]) for stage in stages if stage["_cls"].endswith(".ToPatches")]
    names = {each["field"]: each["_state"]["name"] for each in settings}
    return {field: fo.load_dataset(n) for field, n in names.items() if fo.dataset_exists(n)}


def keep_patch_tags(mirror: Any, patches: dict[str, Any]) -> set[ObjectId]:
    """Copy patches' tags onto their boxes, which outlast the views. Gives the changed samples."""
    inherited = _inherited_tags(mirror)
    samples = set()
    for field, dataset in patches.items():
        paths = ["tags", f"{field}.{PATCH_TAGS}"]
        tagged = {"$or": [{f"{path}.0": {"$exists": True}} for path in paths]}
        changed = {}
        for patch in dataset._sample_collection.find(tagged, [*paths, "_sample_id"]):
            kept = patch[field].get(PATCH_TAGS) or []
            of_image = inherited.get(patch["_sample_id"], [])
            own = [tag for tag in patch.get("tags") or [] if tag in kept or tag not in of_image]
            if set(own) != set(kept):
                changed[str(patch["_id"])] = own
                samples.add(patch["_sample_id"])
        if changed:
            mirror.set_label_values(f"{list_path(field)}.{PATCH_TAGS}", changed)
    # The patches of each image whose tags have changed are about to be made again.
    mirror._sample_collection.update_many(
        {"$expr": {"$ne": ["$tags", f"${STATE}.{INHERITED}"]}},
        [{"$set": {f"{STATE}.{INHERITED}": "$tags"}}],
    )
    return samples


def _inherited_tags(mirror: Any) -> dict[ObjectId, list[str]]:
    """Give the tags that each sample's patches started with, which it may since have lost."""
    tags = {"$ifNull": [f"${STATE}.{INHERITED}", "$tags"]}
    samples = mirror._sample_collection.find({}, {"tags": tags})
    return {each["_id"]: each.get("tags") or [] for each in samples}


def save_views(mirror: Any, scored: Any, study: Study) -> None:
    """Replace our saved views with those of a study. `scored` is the view of its images."""
    for view in _our_views(mirror):
        mirror.delete_saved_view(view.name)
    fields = patched_fields(study)
    patches = {table: _patches(scored, field) for table, field in fields.items()}
    theirs = set(mirror.list_saved_views())
    for title, table, where in views_of(study):
        view = patches[table]
        for column, values in where.items():
            view = view.match(fo.ViewField(f"{fields[table]}.{column}").is_in(list(values)))
        if title not in theirs:
            mirror.save_view(title, view, description=OURS)


def refresh_patches(mirror: Any, patches: dict[str, Any], keys: Collection[ObjectId]) -> None:
    """Copy the boxes of some samples into the patches again."""
    among = {"$in": list(keys)}
    for field, dataset in patches.items():
        dataset._sample_collection.delete_many({"_sample_id": among})
        for sample in mirror._sample_collection.find({"_id": among}, [*FROM_SAMPLE, field]):
            if fresh := list(_patches_of(sample, field, dataset)):
                dataset._sample_collection.insert_many(fresh)


def _patches_of(sample: Stored, field: str, dataset: Any) -> Iterator[Stored]:
    shared = {key: sample.get(key) for key in FROM_SAMPLE}
    shared |= {"_sample_id": sample["_id"], "_dataset_id": dataset._doc.id}
    for box in boxes_in(sample, field):
        tags = list(dict.fromkeys([*(shared["tags"] or []), *(box.get(PATCH_TAGS) or [])]))
        yield shared | {"_id": box["_id"], "_rand": rand(), "tags": tags, field: box}


def _our_views(mirror: Any) -> list[Any]:
    return [view for view in mirror._doc.get_saved_views() if view.description == OURS]


def _patches(scored: Any, field: str) -> Any:
    patches = scored.to_patches(field)
    path = f"{field}.{PATCH_TAGS}"
    patches._dataset._sample_collection.update_many(
        {f"{path}.0": {"$exists": True}},
        [{"$set": {"tags": {"$setUnion": ["$tags", f"${path}"]}}}],
    )
    return patches

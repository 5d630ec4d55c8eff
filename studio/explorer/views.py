"""The saved patch views, and the tags that users put on their patches."""

from typing import Any

import fiftyone as fo

from studio.evaluation.study import Study
from studio.evaluation.views import saved_views
from studio.explorer.fields import FIELDS, PATCH_TAGS

OUR_VIEW = "Kept up to date by Nadir."


def keep_patch_tags(mirror: Any) -> None:
    """Copy the tags of our views' patches onto their boxes, which outlast the views."""
    views = (mirror.load_saved_view(name) for name in _our_views(mirror))
    # All the views of one field filter the same patches.
    patches = {view.patches_field: view._base_view for view in views}
    image_tags = dict(zip(*mirror.values(["id", "tags"]), strict=True))
    for field, view in patches.items():
        stored = _stored_tags(mirror, field)
        tagged = view.match(fo.ViewField("tags").length() > 0).values("id")
        touched = view.select([*{*tagged, *stored}])
        changed = {}
        for box, image, tags in zip(*touched.values(["id", "sample_id", "tags"]), strict=True):
            # A patch starts with its image's tags.
            own = [tag for tag in tags if tag not in image_tags.get(image, [])]
            if own != stored.get(box, []):
                changed[box] = own
        if changed:
            mirror.set_label_values(f"{field}.detections.{PATCH_TAGS}", changed)


def save_views(mirror: Any, scored: Any, study: Study) -> None:
    """Replace our saved views with those of a study. `scored` is the view of its images."""
    for name in _our_views(mirror):
        mirror.delete_saved_view(name)
    patches = {table: _patches(scored, FIELDS[table]) for table in ("objects", *study.sides)}
    for title, table, where in saved_views(study):
        view = patches[table]
        for column, values in where.items():
            view = view.match(fo.ViewField(f"{FIELDS[table]}.{column}").is_in(list(values)))
        if not mirror.has_saved_view(title):
            mirror.save_view(title, view, description=OUR_VIEW)


def _our_views(mirror: Any) -> list[str]:
    infos = (mirror.get_saved_view_info(name) for name in mirror.list_saved_views())
    return [info["name"] for info in infos if info["description"] == OUR_VIEW]


def _stored_tags(images: Any, field: str) -> dict[str, list[str]]:
    tagged = images.filter_labels(field, fo.ViewField(PATCH_TAGS).length() > 0)
    boxes = tagged.values(f"{field}.detections", unwind=True)
    return {box.id: list(box[PATCH_TAGS]) for box in boxes}


def _patches(scored: Any, field: str) -> Any:
    patches = scored.to_patches(field)
    stored = _stored_tags(scored, field)
    for tag in {tag for tags in stored.values() for tag in tags}:
        patches.select([box for box, tags in stored.items() if tag in tags]).tag_samples(tag)
    return patches

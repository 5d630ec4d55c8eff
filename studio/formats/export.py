"""Write a dataset in another format, and say what that format could not hold."""

import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from PIL import Image

from backends.common.errors import NadirError
from backends.common.files import atomic_folder, is_vacant, write_text
from studio.common.words import counted
from studio.datasets.class_list import without_stray_classes
from studio.datasets.dataset import Dataset, Sample, file_stems
from studio.datasets.labels import UNKNOWN, Labels, Role
from studio.datasets.splits import choose_clips
from studio.formats import visdrone, yolo
from studio.formats.listing import collect
from studio.formats.map_features import georeferenced
from studio.formats.partly_labelled import cut_outs
from studio.formats.read_dataset import TERMS_FILE
from studio.formats.writers import LABEL_WRITERS
from studio.media.images import image_size, orientation, read_image, sidecars

NO_REGIONS_ON_MAPS = (
    "GeoJSON cannot say that an image is labelled only in its finished regions; "
    "mark it done, or export another format."
)


class Exported(NamedTuple):
    images: int
    losses: list[str]
    """A sentence for each thing that the format cannot hold, and the dataset's own notes."""
    skipped: list[str]


def export_dataset(
    dataset: Dataset, format: str, out: str | Path, validation_share: float = 0.0
) -> Exported:
    """Copy the done images and finished regions into a new folder, which appears only whole."""
    if format not in LABEL_WRITERS:
        raise NadirError(f"Nadir cannot write {format}; choose {', '.join(LABEL_WRITERS)}.")
    folder = Path(out).expanduser()
    if folder.is_file() or not is_vacant(folder):
        raise NadirError(f"{folder} is not empty; choose a new folder.")
    if _lies_within(folder, dataset.source):
        raise NadirError(
            f"{folder} is inside {dataset.name}, where it would be read as more of it; "
            "choose a folder outside."
        )
    dataset = without_stray_classes(dataset)
    checked = _on_the_map if format == "geojson" else _readable
    finished = (s for s in dataset.samples if s.done or (s.finished and format != "geojson"))
    done, unreadable = collect(finished, checked)
    if not done:
        partly = [NO_REGIONS_ON_MAPS] if any(sample.finished for sample in dataset.samples) else []
        nothing = f"No image of {dataset.name} is marked done yet."
        raise NadirError([*unreadable, *dataset.skipped, *partly, nothing][0])
    with atomic_folder(folder) as draft, TemporaryDirectory() as scratch:
        written = done if format == "coco" else _regions_cut_out(done, Path(scratch))
        _write(dataset, _parts(written, validation_share), format, draft)
    losses = [*_losses(dataset, written, format), *_unfinished(dataset, format), *dataset.notes]
    return Exported(len(written), losses, [*dataset.skipped, *unreadable])


def _regions_cut_out(samples: list[Sample], scratch: Path) -> list[Sample]:
    return [part for s in samples for part in ([s] if s.done else cut_outs(s, scratch))]


def _lies_within(folder: Path, source: Path) -> bool:
    """Tell whether listing a dataset's folder would come upon this one."""
    if not (source.is_absolute() and folder.resolve().is_relative_to(source.resolve())):
        return False
    steps = folder.resolve().relative_to(source.resolve()).parts
    return not any(step.startswith(".") for step in steps)


def _write(dataset: Dataset, parts: dict[str, list[Sample]], format: str, folder: Path) -> None:
    writer = LABEL_WRITERS[format]
    for split, samples in parts.items():
        part = replace(dataset, samples=_flattened(samples))
        for sample in part.samples:
            _copy_upright(sample.path, folder / split / writer.IMAGE_FOLDER / sample.name)
        writer.write(part, folder / split)
    if format.startswith("yolo") and "" not in parts:
        yolo.write_settings(dataset.classes, folder, {split: f"{split}/images" for split in parts})
    if dataset.terms:
        write_text(folder / TERMS_FILE, dataset.terms + "\n")


def _readable(sample: Sample) -> Sample:
    """Check a sample's image, if it has one: labels alone can still be converted."""
    return replace(sample, stated_size=image_size(sample.path)) if sample.path.exists() else sample


def _on_the_map(sample: Sample) -> Sample:
    georeferenced(sample.path)
    return _readable(sample)


def _parts(samples: list[Sample], validation_share: float) -> dict[str, list[Sample]]:
    """Split by clip if that is asked for, and otherwise keep the dataset's own splits."""
    aside = set(choose_clips(samples, validation_share))
    several = len({sample.split for sample in samples}) > 1
    parts: dict[str, list[Sample]] = {}
    for sample in samples:
        own = (sample.split or "train") if several else ""
        split = ("val" if sample.clip in aside else "train") if aside else own
        parts.setdefault(split, []).append(sample)
    return parts


def _flattened(samples: list[Sample]) -> list[Sample]:
    """Rename samples for one folder with distinct stems, as other tools expect."""
    names = [sample.path.name for sample in samples]
    if len({name.casefold() for name in names}) < len(names):
        names = [sample.name.replace("/", "_") for sample in samples]
    renamed = []
    taken = set()
    for sample, stem in zip(samples, file_stems(names), strict=True):
        while stem.casefold() in taken:
            stem += "_"
        taken.add(stem.casefold())
        renamed.append(replace(sample, name=stem + sample.path.suffix))
    return renamed


def _copy_upright(source: Path, target: Path) -> None:
    """Copy an image. Tools disagree on EXIF rotation, so a rotated photo is saved as it is seen."""
    if not source.exists():
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    if orientation(source) == 1:
        shutil.copyfile(source, target)
        for old, new in zip(sidecars(source), sidecars(target), strict=True):
            if old.is_file():
                shutil.copyfile(old, new)
    else:
        Image.fromarray(read_image(source)).save(target, quality=97, subsampling=0)


def _losses(dataset: Dataset, done: list[Sample], format: str) -> list[str]:
    labels = Labels.join([sample.labels for sample in done])
    foreign = [visdrone.category_of(name) == visdrone.OTHERS for name in dataset.classes]
    features = {
        "ignored regions": labels.role == Role.REGION,
        "others": labels.role == Role.OTHER,
        "crowds": labels.role == Role.CROWD,
        "difficult flags": labels.role == Role.DIFFICULT,
        "occlusion": labels.occlusion > 0,
        "truncation": labels.truncation > 0,
        "oriented corners": ~np.isnan(labels.corners[:, 0]),
        "class names": np.array([*foreign, False])[labels.class_id],
        "model origins": labels.proposed_by != "",
        "track ids": labels.track_id != UNKNOWN,
    }
    return [
        f"The {format} format cannot hold {feature}: {counted(rows.sum(), 'box')}."
        for feature, rows in features.items()
        if rows.any() and feature not in LABEL_WRITERS[format].HOLDS
    ]


def _unfinished(dataset: Dataset, format: str) -> list[str]:
    """Say what became of the images that are not done."""
    undone = [sample for sample in dataset.samples if not sample.done]
    partly = sum(bool(sample.finished) for sample in undone)
    notes = []
    if partly and format == "geojson":
        notes.append(
            f"Left out as partly labelled: {counted(partly, 'image')}. {NO_REGIONS_ON_MAPS}"
        )
    elif partly and format == "coco":
        notes.append(
            f"Crowd boxes cover all but the finished regions of {counted(partly, 'image')}; for a "
            "tool that drops crowds, export another format, which cuts the regions out."
        )
    elif partly:
        notes.append(f"Only the finished regions of {counted(partly, 'image')} are cut out.")
    if left_out := len(undone) - partly:
        notes.append(f"Left out as not done: {counted(left_out, 'image')}.")
    return notes

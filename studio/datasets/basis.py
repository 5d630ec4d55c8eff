"""Noticing that an edited image, or its label file, was changed outside Nadir."""

import hashlib
import json
from pathlib import Path
from time import time_ns

import numpy as np

from studio.datasets.dataset import Sample
from studio.datasets.file_facts import MISSING, Stamp
from studio.datasets.index import as_indexed, relative
from studio.datasets.labels import Labels
from studio.datasets.revisions import Basis


def basis_of(sample: Sample, keys: list[str], folder: Path, readers: str) -> Basis:
    """Describe an image and its labels as the user's files have them now."""
    image = as_indexed(sample, folder)
    return Basis(
        path=image.path,
        document=image.document,
        bytes=image.stamp.bytes,
        image=hash_of(sample, sample.path),
        labels=digest(sample.labels, keys),
        label_path=relative(sample.label_file, folder) if sample.label_file else "",
        time=time_ns(),
        label_file=hash_of(sample, sample.label_file),
        readers=readers,
    )


def hash_of(sample: Sample, file: Path | None) -> str:
    """Hash one of a sample's files. Labels may come without their image, and the reverse."""
    return sample.facts.content_hash(file) if file and Stamp.of(file) != MISSING else ""


def digest(labels: Labels, keys: list[str]) -> str:
    """Hash labels to a tenth of a pixel, whatever their order and their classes' numbers."""
    corners = np.nan_to_num(labels.corners)
    tenths = np.rint(10 * np.hstack([labels.xyxy, corners])).astype(np.int64)
    flags = [labels.role, labels.occlusion, labels.truncation, labels.track_id]
    numbers = np.column_stack([tenths, *flags])
    classes = np.array([*keys, ""], dtype=object)[labels.class_id]
    rows = sorted(zip(classes.tolist(), numbers.tolist(), strict=True))
    return hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:16]


def change_since(
    basis: Basis, sample: Sample, edited: Labels, keys: list[str], folder: Path, readers: str
) -> str:
    """Say what an edit hides of the sample as it was read now, or give "" if it hides nothing."""
    if not basis.labels:
        return ""
    if basis.image and hash_of(sample, sample.path) not in ("", basis.image):
        return f"{sample.name} was replaced by another image after its labels were edited."
    now = digest(sample.labels, keys)
    if now == basis.labels or now == digest(edited, keys):
        return ""
    # A newer Nadir may read the very same file a little differently.
    if readers != basis.readers and hash_of(sample, sample.label_file) == basis.label_file:
        return ""
    if _is_another_copy(basis, sample, folder):
        return ""
    if sample.label_file is None:
        return f"The label file of {sample.name} is gone since its labels were edited."
    return (
        f"The labels of {sample.name} in {sample.label_file.name} were changed outside Nadir "
        "after they were edited here."
    )


def _is_another_copy(basis: Basis, sample: Sample, folder: Path) -> bool:
    """Tell whether the labels differ only since they come from a second, untouched label file."""
    edited_from = folder / basis.label_path
    if not basis.label_path or not edited_from.exists():
        return False
    if sample.label_file is None:
        return hash_of(sample, edited_from) == basis.label_file
    is_other = relative(sample.label_file, folder) != basis.label_path
    return is_other and Stamp.of(sample.label_file).modified <= basis.time

"""A study's tables, image by image, as the values of FiftyOne's fields."""

import hashlib
from typing import Any

import numpy as np
import pandas as pd

from studio.datasets.dataset import Sample
from studio.datasets.finished import finished_boxes, without
from studio.evaluation.geometry import ORIENTED
from studio.evaluation.per_image import FIGURES, column_of
from studio.evaluation.study import Study
from studio.evaluation.tables import BOX, CORNERS
from studio.explorer.fields import ATTRIBUTES, Stored, relative

NO_ROWS = np.empty(0, dtype=np.int64)


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def occlusion_attribute(study: Study) -> str:
    """Name the attribute that holds the tables' `occlusion`."""
    return "occlusion" if study.occlusion_title == "occlusion" else "overlap"


class Results:
    def __init__(self, study: Study) -> None:
        self.oriented = study.geometry == ORIENTED
        self.figure_types: dict[str, type] = {
            "clip": str,
            **{name: float if name == "darkness" else int for name in FIGURES},
            **{column_of(each): float if each.is_numeric else str for each in study.attributes},
        }
        images = study.images.set_index("image").reindex(columns=list(self.figure_types))
        self._figures = images.astype(object).where(images.notna(), None).to_dict("index")
        self._tables = {name: _Table(study, name) for name in ("objects", *study.sides)}

    def figures(self, sample: Sample) -> dict[Any, Any]:
        return self._figures[sample.name]

    def boxes(self, table: str, sample: Sample) -> list[Stored]:
        """Give the facts of each of an image's boxes. An oriented one has `points`."""
        return self._tables[table].boxes(sample) if table in self._tables else []

    def regions(self, sample: Sample) -> list[Stored]:
        """Give the parts of an image that are not scored."""
        unfinished = without([(0, 0, *sample.size)], finished_boxes(sample))
        parts = {"ignored": sample.labels.regions, "unfinished": np.reshape(unfinished, (-1, 4))}
        return [
            {"label": label, "bounding_box": box}
            for label, xyxy in parts.items()
            for box in relative(xyxy, sample.size)
        ]

    def signature(self, sample: Sample) -> str:
        """Give a text that changes whenever anything that is shown for an image does."""
        boxes = [table.signature(sample) for table in self._tables.values()]
        return digest((sample.name, sample.size, boxes, self.figures(sample), self.regions(sample)))


class _Table:
    def __init__(self, study: Study, name: str) -> None:
        table = study.tables[name]
        if occlusion_attribute(study) == "overlap":
            table = table.rename(columns={"occlusion": "overlap"})
            if name == "objects":
                table["occlusion"] = np.where(table["estimated"], "", table["overlap"])
        facts = [each for each in ("label", "confidence", *ATTRIBUTES[name]) if each in table]
        corners = CORNERS if study.geometry == ORIENTED else []
        self._rows = table.groupby("image").indices
        self._facts = {fact: table[fact].to_numpy() for fact in facts}
        self._xyxy = table[BOX].to_numpy(dtype=float)
        self._corners = table[corners].to_numpy(dtype=float) if corners else None
        shown = table[[*facts, *BOX, *corners]]
        self._hashes = pd.util.hash_pandas_object(shown, index=False).to_numpy()

    def signature(self, sample: Sample) -> str:
        hashes = self._hashes[self._rows.get(sample.name, NO_ROWS)]
        return hashlib.sha256(hashes.tobytes()).hexdigest()

    def boxes(self, sample: Sample) -> list[Stored]:
        rows = self._rows.get(sample.name, NO_ROWS)
        columns = {fact: values[rows].tolist() for fact, values in self._facts.items()}
        if "occlusion" in columns:
            columns["occlusion"] = [level or None for level in columns["occlusion"]]
        columns["bounding_box"] = relative(self._xyxy[rows], sample.size)
        if self._corners is not None:
            columns["points"] = (self._corners[rows].reshape(-1, 1, 4, 2) / sample.size).tolist()
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

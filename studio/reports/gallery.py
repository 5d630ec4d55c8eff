"""A study's images in the order of a figure, such as B's gain."""

from typing import Any

import pandas as pd

from backends.common.errors import NadirError
from studio.evaluation.per_image import column_of
from studio.evaluation.study import Study

PAGE = 24
EXTREMES = 10


def gallery_of(study: Study, column: str, descending: bool, page: int = 0) -> dict[str, Any]:
    """Give one page of the images, each with its figures and attributes."""
    images = _ranked(study, column, descending)
    return {
        "pages": -(-len(images) // PAGE),
        "attributes": list(map(column_of, study.attributes)),
        "images": _records(images.iloc[page * PAGE : (page + 1) * PAGE]),
    }


def extreme_images(study: Study) -> dict[str, list[dict[Any, Any]]]:
    """List, by title, where B loses and gains most, or where a single run has the most errors."""
    if "gain" not in study.images:
        return {
            "Images with the most errors": _records(_ranked(study, "a_errors", True)[:EXTREMES])
        }
    losses = _ranked(study, "gain", False).query("gain < 0")
    gains = _ranked(study, "gain", True).query("gain > 0")
    return {
        "Images where B loses most": _records(losses[:EXTREMES]),
        "Images where B gains most": _records(gains[:EXTREMES]),
    }


def _ranked(study: Study, column: str, descending: bool) -> pd.DataFrame:
    """Sort the table of images. Those whose figure is unknown come last."""
    if column not in study.images:
        raise NadirError(f"These images cannot be sorted by {column}; choose another order.")
    return study.images.sort_values(column, ascending=not descending, kind="stable")


def _records(images: pd.DataFrame) -> list[dict[Any, Any]]:
    return images.astype(object).where(images.notna(), None).to_dict("records")

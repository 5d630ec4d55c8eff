"""Detections on georeferenced rasters, as GeoJSON polygons in WGS 84."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from backends.common.detections import rows_of
from backends.common.errors import NadirError
from backends.common.files import atomic_write
from studio.datasets.dataset import Dataset
from studio.datasets.predictions import Predictions
from studio.media.images import raster_of

if TYPE_CHECKING:
    from studio.media.raster import Raster

FILE = "detections.geojson"


def georeferenced(path: Path) -> "Raster":
    raster = raster_of(path)
    if not (raster and raster.file.crs):
        raise NadirError(
            f"{path.name} has no map coordinates, so GeoJSON cannot place it; use csv."
        )
    return raster


def write_predictions(predictions: Predictions, dataset: Dataset, folder: Path) -> None:
    with atomic_write(folder / FILE) as draft, draft.open("w", encoding="utf-8") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        for i, feature in enumerate(_features(predictions, dataset)):
            file.write((",\n" if i else "\n") + json.dumps(feature))
        file.write("\n]}\n")


def _features(predictions: Predictions, dataset: Dataset) -> Iterator[dict[str, Any]]:
    for name, found in predictions.by_image.items():
        raster = georeferenced(dataset.by_name[name].path)
        ring = found.xyxy.astype(np.float64)[:, [[0, 1], [0, 3], [2, 3], [2, 1], [0, 1]]]
        # The standard wants rings anticlockwise, which these are if north is up.
        ring = ring if raster.file.transform.determinant < 0 else ring[:, ::-1]
        rings = raster.to_wgs84(ring.reshape(-1, 2)).reshape(-1, 5, 2).round(8)
        for points, (_, score, class_id) in zip(rings, rows_of(found), strict=True):
            facts = {
                "image": name,
                "class": predictions.classes[class_id],
                "confidence": round(score, 4),
            }
            polygon = {"type": "Polygon", "coordinates": [points.tolist()]}
            yield {"type": "Feature", "geometry": polygon, "properties": facts}

"""Selected objects as small pictures with their context, and each model's boxes in them."""

import base64
import io
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from backends.common.errors import NadirError
from backends.detector import Pixels
from studio.datasets.dataset import Sample
from studio.evaluation.study import Selection, Study
from studio.evaluation.tables import BOX
from studio.media.picture import Picture, open_picture
from studio.media.window import Window

PAGE = 24
MIN_SIDE = 56
MAX_SIDE = 224
CONTEXT = 2.6
"""A crop's side, as a multiple of its box's longer side."""
GREY = np.full((MIN_SIDE, MIN_SIDE, 3), 96, dtype=np.uint8)


def crops_of(study: Study, selection: Selection, page: int = 0) -> dict[str, Any]:
    """One page of a selection: the most confident detections first, objects from many images."""
    rows = study.select(selection)
    if "confidence" in rows:
        rows = rows.sort_values("confidence", ascending=False, kind="stable")
    else:
        rows = rows.iloc[np.argsort(rows.groupby("image").cumcount(), kind="stable")]
    shown = list(enumerate(rows.iloc[page * PAGE : (page + 1) * PAGE].to_dict("records")))
    crops: dict[int, dict[str, Any]] = {}
    for name, own in groupby(sorted(shown, key=lambda s: s[1]["image"]), lambda s: s[1]["image"]):
        picture = _readable(study.dataset.by_name[name])
        near = {table: every[every["image"] == name] for table, every in study.tables.items()}
        crops |= {position: _crop(picture, row, near, selection.table) for position, row in own}
    ordered = [crops[position] for position in sorted(crops)]
    return {"total": len(rows), "page": page, "pages": -(-len(rows) // PAGE), "crops": ordered}


def _readable(sample: Sample) -> Picture | None:
    try:
        return open_picture(sample.path)
    except (NadirError, OSError):
        return None


def _pixels(picture: Picture | None, frame: list[int]) -> Pixels | None:
    """Read a square of a picture. A large one is decoded only now, so this may fail too."""
    left, top, right, bottom = frame
    window = Window.scaled(left, top, right, bottom, min(1, MAX_SIDE / (right - left)))
    try:
        return picture.read(window) if picture else None
    except (NadirError, OSError):
        return None


def _crop(
    picture: Picture | None, row: dict[Any, Any], near: dict[str, pd.DataFrame], table: str
) -> dict[str, Any]:
    box = np.array([row[side] for side in BOX])
    size = np.array(picture.size if picture else (np.inf, np.inf))
    side = int(min(max(MIN_SIDE, CONTEXT * (box[2:] - box[:2]).max()), *size))
    corner = ((box[:2] + box[2:] - side) / 2).clip(0, size - side).astype(int)
    frame = [*corner.tolist(), *(corner + side).tolist()]
    sides = [name for name in near if name != "objects"]
    facts = [row["scale"], row["occlusion"]] if table == "objects" else [f"{row['confidence']:.2f}"]
    if (pixels := _pixels(picture, frame)) is None:
        pixels = GREY
        facts.append(f"{row['image']} cannot be read")
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, "JPEG", quality=92)
    return {
        "image": row["image"],
        "box": box.tolist(),
        "label": row["label"],
        "caption": " · ".join([row["label"], *facts]),
        "frame": frame,
        "source": "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode(),
        "labels": [each[:4] for each in _touching(near["objects"], box, BOX)],
        "sides": {
            name: {
                "note": row[name] if table == "objects" else row["kind"] if table == name else "",
                "boxes": _touching(near[name], box, [*BOX, "label", "kind"]),
            }
            for name in sides
        },
    }


def _touching(rows: pd.DataFrame, box: Any, columns: list[str]) -> list[list[Any]]:
    xyxy = rows[BOX].to_numpy()
    touches = (xyxy[:, :2] < box[2:]).all(1) & (xyxy[:, 2:] > box[:2]).all(1)
    return list(map(list, rows.loc[touches, columns].to_numpy().tolist()))

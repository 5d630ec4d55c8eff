"""Selected objects as small pictures with their context, and each model's box for them."""

import base64
import io
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from backends.common.box_ops import xyxy_iou, xyxy_sides
from backends.common.errors import NadirError
from backends.detector import Pixels
from studio.datasets.dataset import Sample
from studio.evaluation.error_types import FOREGROUND_IOU
from studio.evaluation.examples import detection_outlines, object_outlines
from studio.evaluation.study import Selection, Study
from studio.evaluation.tables import BOX, CORNERS
from studio.media.picture import Picture, open_picture
from studio.media.window import Window

PAGE = 24
MIN_SIDE = 48
MAX_SIDE = 320
CONTEXT = 2.6
"""A crop's side, as a multiple of its box's longer side."""
GREY = np.full((MIN_SIDE, MIN_SIDE, 3), 96, dtype=np.uint8)
Row = dict[Any, Any]


def crops_of(study: Study, selection: Selection, page: int = 0) -> dict[str, Any]:
    """Give a page of a selection: the most confident detections first, objects from many images."""
    rows = study.select(selection)
    if "confidence" in rows:
        rows = rows.sort_values("confidence", ascending=False, kind="stable")
    else:
        rows = rows.iloc[np.argsort(rows.groupby("image").cumcount(), kind="stable")]
    tables = _outlined_tables(study)
    on_page = tables[selection.table].loc[rows.index[page * PAGE : (page + 1) * PAGE]]
    shown = sorted(enumerate(on_page.to_dict("records")), key=lambda each: each[1]["image"])
    crops: dict[int, dict[str, Any]] = {}
    for name, own in groupby(shown, lambda each: each[1]["image"]):
        picture = _readable_picture(study.dataset.by_name[name])
        near = {table: every[every["image"] == name] for table, every in tables.items()}
        crops |= {position: _crop(picture, row, near, selection.table) for position, row in own}
    ordered = [crops[position] for position in sorted(crops)]
    return {"total": len(rows), "page": page, "pages": -(-len(rows) // PAGE), "crops": ordered}


def _outlined_tables(study: Study) -> dict[str, pd.DataFrame]:
    outlines = {side: detection_outlines(model) for side, model in study.sides.items()}
    outlines["objects"] = object_outlines(study.models[0])
    return {name: table.assign(**outlines[name]) for name, table in study.tables.items()}


def _readable_picture(sample: Sample) -> Picture | None:
    try:
        return open_picture(sample.path)
    except (NadirError, OSError):
        return None


def _readable_pixels(picture: Picture, window: Window) -> Pixels | None:
    """Read a part of a picture. A large one is decoded only now, so this may fail too."""
    try:
        return picture.read(window)
    except (NadirError, OSError):
        return None


def _jpeg_url(pixels: Pixels) -> str:
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, "JPEG", quality=92)
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()


def _crop(
    picture: Picture | None, row: Row, near: dict[str, pd.DataFrame], table: str
) -> dict[str, Any]:
    box = np.array([row[side] for side in BOX])
    window = _window(box, picture)
    facts = [row["scale"], row["occlusion"]] if table == "objects" else [f"{row['confidence']:.2f}"]
    pixels = _readable_pixels(picture, window) if picture else None
    if pixels is None:
        facts.append(f"{row['image']} cannot be read")
    labels = near["objects"][near["objects"]["row"] == row["row"]]
    sides = {name: _seen(row, near[name], name, table) for name in near if name != "objects"}
    return {
        "image": row["image"],
        "box": box.tolist(),
        "label": row["label"],
        "object": labels[[*BOX, "label"]].to_numpy().tolist()[0] if len(labels) else None,
        "caption": " · ".join([row["label"], *facts]),
        "frame": window[:4],
        "source": _jpeg_url(GREY if pixels is None else pixels),
        "labels": labels[CORNERS].to_numpy().tolist(),
        "sides": sides,
    }


def _window(box: Any, picture: Picture | None) -> Window:
    size = np.array(picture.size if picture else (np.inf, np.inf))
    side = int(min(max(MIN_SIDE, CONTEXT * xyxy_sides(box).max()), *size))
    left, top = ((box[:2] + box[2:] - side) / 2).clip(0, size - side).astype(int).tolist()
    return Window.scaled(left, top, left + side, top + side, min(1, MAX_SIDE / side))


def _seen(row: Row, detections: pd.DataFrame, side: str, table: str) -> dict[str, Any]:
    """Give a side's one box for a crop's subject, if it has any, and a word for the outcome."""
    own = row if side == table else _counterpart(row, detections)
    note = row[side] if table == "objects" else own["kind"] if own else "no box"
    if not own:
        return {"note": note, "box": None}
    if own["label"] != row["label"]:
        note = f"{note}: {own['label']}"
    return {"note": note, "box": [own[name] for name in CORNERS], "hit": own["kind"] == "hit"}


def _counterpart(row: Row, detections: pd.DataFrame) -> Row | None:
    """Find the best detection that is aimed at the same object, or lies on the same background."""
    if row["row"] >= 0:
        aimed = detections[detections["row"] == row["row"]]
    else:
        box = np.array([row[side] for side in BOX])
        aimed = detections[xyxy_iou(detections[BOX].to_numpy(float), box) >= FOREGROUND_IOU]
    order = {"hit": 2, "class": 1}
    rows = aimed.to_dict("records")
    return max(rows, key=lambda r: (order.get(r["kind"], 0), r["confidence"]), default=None)

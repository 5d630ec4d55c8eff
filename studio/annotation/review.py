"""The places where the labels deserve a second look, most doubtful first."""

import numpy as np
import pandas as pd
import supervision as sv

from backends.common.errors import NadirError
from studio.datasets.revisions import Json
from studio.evaluation.study import Study
from studio.evaluation.tables import BOX
from studio.workspace.datasets import revisions_of

LONGEST = 500
ACTIONS = {"class": "relabel", "localisation": "move"}
"""What taking the model's side does to the label that a box is on. Any other box is added."""


def review_queue(study: Study) -> list[Json]:
    """Suspected label errors, and then the boxes that only one of the two models reports."""
    if len(study.models) < 2:
        raise NadirError("The review queue compares two models; choose a model B.")
    (a, b), tables = (model.name for model in study.models), study.tables
    suspects = tables["b"][tables["b"]["suspect"]].assign(model=b, reason="Both models see")
    lone = [
        tables[side][tables[side]["alone"]].assign(model=name, reason=f"Only {name} sees")
        for side, name in (("a", a), ("b", b))
    ]
    groups = (suspects, pd.concat(lone))
    rows = pd.concat(group.sort_values("confidence", ascending=False) for group in groups)
    # A class that a mapping made out of several is none that a label could take.
    rows = rows[(rows["kind"] != "duplicate") & rows["label"].isin(study.dataset.classes)]
    edits = revisions_of(study.dataset).changes(0, study.dataset.revision)
    queue = []
    for row in rows.to_dict("records"):
        box = [round(row[side], 1) for side in BOX]
        edit = edits.get(study.dataset.sample(row["image"]).id)
        if not (edit and _dismissed(box, edit.content.get("dismissed", []))):
            queue.append(_item(study, row, box))
        if len(queue) == LONGEST:
            break
    return queue


def _dismissed(box: list[float], dismissed: list[list[float]]) -> bool:
    return bool(dismissed) and sv.box_iou_batch(np.array([box]), np.array(dismissed)).max() >= 0.7


def _item(study: Study, row: Json, box: list[float]) -> Json:
    action, labels = ACTIONS.get(row["kind"], "add"), study.dataset.by_name[row["image"]].labels
    return {
        "image": row["image"],
        "box": box,
        "name": row["label"],
        "model": row["model"],
        "action": action,
        "target": None if action == "add" else labels.xyxy[row["row"]].tolist(),
        "reason": f"{row['reason']} {row['label']} here, at confidence {row['confidence']:.2f}.",
    }

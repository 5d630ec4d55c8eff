"""A study as JSON and as tables. The JSON keys are a contract; scores are in percent."""

from typing import TYPE_CHECKING, Any

from studio.evaluation.calibration import calibration
from studio.evaluation.result import EvalResult
from studio.evaluation.slices import SCALES, objects_by_image
from studio.evaluation.study import Study

if TYPE_CHECKING:
    import pandas as pd

Rows = list[dict[str, Any]]


def scope_of(study: Study) -> dict[str, Any]:
    """Say what was scored, in the keys that every command's JSON has."""
    return {
        "dataset": study.dataset.name,
        "label_revision": study.dataset.revision,
        "protocol": study.protocol.name,
        "split": study.split,
        "geometry": study.geometry,
        "images": len(study.truth.samples),
        "left_out": study.left_out,
        "skipped": study.skipped,
        "notes": [*study.ignored_rules, *study.notes, *study.attribute_notes],
    }


def summarise(study: Study) -> dict[str, Any]:
    """Give one run's scores, the comparison of two, or the scores of each of many."""
    common = scope_of(study) | {"by_attribute": attribute_scores(study)}
    if len(study.models) > 2:
        return common | {"runs": [_run(model) for model in study.models]}
    common["findings"] = [finding.summary for finding in study.findings]
    common["slices_searched"] = study.search.searched
    if not (verdict := study.verdict):
        return common | _run(study.models[0])
    changes = {name: study.by_scale_and_occlusion(change=name) for name in ("fixed", "broken")}
    return common | {
        "verdict": verdict.outcome,
        "sentence": verdict.sentence,
        "delta": {name: interval._asdict() for name, interval in verdict.delta.items()},
        "p_value": verdict.p_value,
        "clips": verdict.clips,
        "effective_clips": round(verdict.effective_clips, 2),
        **{name: int(counts.to_numpy().sum()) for name, counts in changes.items()},
        **{f"{name}_by_slice": counts.to_dict() for name, counts in changes.items()},
        "occlusion_estimated": study.occlusion_title != "occlusion",
        "false_positives_alone": {side: _alone(study, side) for side in study.sides},
        "unfair": study.unfair,
        "unknown": study.unknown,
        **{side: _run(model) for side, model in study.sides.items()},
    }


def _run(model: EvalResult) -> dict[str, Any]:
    return model.summary | {"calibration": calibration(model)}


def _alone(study: Study, side: str) -> dict[str, dict[str, int]]:
    """By scale, and then by the occlusion of the object that a box is on, if any."""
    rows = study.tables[side]
    counts = rows[rows["alone"]].groupby("scale")["occlusion"]
    return {
        str(scale): {str(k): int(n) for k, n in each.value_counts().items()}
        for scale, each in counts
    }


def attribute_scores(study: Study) -> Rows:
    """Score each run on the images of each value or bin of each attribute."""
    objects = objects_by_image(study.models[0].matches)
    return [
        {
            "attribute": attribute,
            "value": value,
            "images": int(images.sum()),
            "objects": int(objects[images].sum()),
            "model": model.name,
            **model.scene_precision(images),
        }
        for attribute, groups in study.attribute_groups.items()
        for value, images in groups.items()
        for model in study.models
    ]


def score_rows(study: Study) -> dict[str, Rows]:
    """The tables that need only the scores: overall, by class, of counts and by attribute."""
    summaries = [model.scores for model in study.models]
    overall = [
        {
            "model": s["model"],
            **s["metrics"],
            **{k: s[k] for k in ("precision", "recall", "threshold")},
            "settings": model.settings_in_words,
        }
        for model, s in zip(study.models, summaries, strict=True)
    ]
    per_class = [
        {"class": name, "model": s["model"], **s["per_class"][name]}
        for name in summaries[0]["per_class"]
        for s in summaries
    ]
    tables = {"scores": overall, "per-class": per_class, "counts": _counts(study)}
    return tables | ({"attributes": attribute_scores(study)} if study.attributes else {})


def score_tables(study: Study) -> "dict[str, pd.DataFrame]":
    """The tables that people read, each with the protocol named in a column."""
    import pandas as pd

    costs = [{"model": model.name, **model.costs} for model in study.models]
    tables = score_rows(study) | {"slices": slice_rows(study), "costs": costs}
    frames = {
        name: pd.DataFrame(rows).assign(protocol=study.protocol.title)
        for name, rows in tables.items()
    }
    frames["scores"]["settings"] = frames["scores"].pop("settings")
    return frames


def _counts(study: Study) -> Rows:
    return [
        {
            "class": name,
            "model": model.name,
            "counted": error["counted"],
            "labelled": error["labelled"],
            "count error (%)": error["bias"],
            "error per image": error["MAE"],
        }
        for name in study.truth.classes
        for model in study.models
        if (error := model.count_error["per_class"].get(name))
    ]


def slice_rows(study: Study) -> Rows:
    """Count the objects of each scale and occlusion, and what became of them."""
    counts = {"objects": study.by_scale_and_occlusion()}
    for side, model in study.sides.items():
        counts[f"found by {model.name}"] = study.by_scale_and_occlusion(**{side: "found"})
    if len(study.models) == 2:
        counts |= {name: study.by_scale_and_occlusion(change=name) for name in ("fixed", "broken")}
    return [
        {"scale": scale, study.occlusion_title: level}
        | {name: table.loc[level, scale] for name, table in counts.items()}
        for scale in SCALES
        for level in counts["objects"].index
    ]

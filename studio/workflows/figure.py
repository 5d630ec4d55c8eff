"""From a dataset and runs to a paper's figure of boxes or heatmaps."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import pandas as pd

from backends.common.errors import NadirError
from studio.common.progress import Progress, quietly
from studio.common.words import counted
from studio.datasets.dataset import Dataset, Sample
from studio.evaluation.columns import Floats
from studio.evaluation.examples import (
    FALSE,
    FOUND,
    MISSED,
    inset_of,
    marks_of,
    object_outlines,
    outcome_of,
    pick_scenes,
)
from studio.evaluation.leaderboard import middle_seed, said_once
from studio.evaluation.result import EvalResult
from studio.evaluation.study import Study
from studio.evaluation.tables import CORNERS
from studio.explain.settings import DEFAULTS, Settings
from studio.formats.destinations import check_figure
from studio.media.picture import open_picture
from studio.media.window import Window
from studio.reports.plate import LABEL, Panel, Scene, View, shows_crops, write_plate
from studio.workflows.leaderboard import parse_runs
from studio.workflows.scoring import Options, Spec, runs_of, score
from studio.workspace.models import Model
from studio.workspace.runs import Run

KINDS = ("boxes", "heatmaps")


def make_figure(
    dataset: Dataset,
    specs: Sequence[Spec],
    out: Path,
    options: Options,
    *,
    kind: str = "boxes",
    images: Sequence[str] = (),
    rows: int = 4,
    with_caption: bool = True,
    progress: Progress = quietly,
) -> tuple[Study, str]:
    """Score the runs and draw some of their scenes. Return the study and the caption."""
    if kind not in KINDS:
        raise NadirError(f"No kind of figure is called {kind}; choose {' or '.join(KINDS)}.")
    check_figure(out)
    names = [_image_named(dataset, image) for image in images]
    runs = runs_of(parse_runs(specs), options)
    explained = _explainable(runs) if kind == "heatmaps" else {}
    study = score(dataset, runs, options, progress)
    columns = defaultdict(list)
    for run, result in zip(runs, study.models, strict=True):
        columns[run.group or result.name].append(result)
    study, remark = middle_seeds(study, columns)
    models = [explained[result.key] for result in study.models if explained]
    caption = draw_figure(study, out, names, rows, with_caption, models, progress, remark)
    return study, caption


def middle_seeds(study: Study, columns: Mapping[str, Sequence[EvalResult]]) -> tuple[Study, str]:
    """Keep one run for each column, under the column's name, and say so for the caption."""
    shown = [replace(middle_seed(runs), name=name) for name, runs in columns.items()]
    has_seeds = len(shown) < len(study.models)
    remark = "Each method is shown by its middle seed by AP." if has_seeds else ""
    return replace(study, models=shown, notes=said_once(study.notes, columns)), remark


def draw_figure(
    study: Study,
    out: Path,
    names: Sequence[str] = (),
    rows: int = 4,
    with_caption: bool = True,
    models: Sequence[Model] = (),
    progress: Progress = quietly,
    remark: str = "",
) -> str:
    """Draw the named scenes of a study, or pick some, and return the caption.

    Given the runs' `models`, it draws their heatmaps in place of boxes. A `remark` opens the
    caption.
    """
    scored = {sample.name: sample for sample in study.truth.samples}
    if unscored := [name for name in names if name not in scored]:
        raise NadirError(
            f"{unscored[0]} is not scored, since it is in another split, unlabelled, unreadable "
            "or was used in training; choose another image or split."
        )
    marks = marks_of(study)
    how = "Scenes were chosen by hand."
    if not names:
        names, how = pick_scenes(study, marks, rows)
    scenes = [
        _scene(study, scored[name], marks[marks["image"] == name], models, progress)
        for name in names
    ]
    caption = _caption(study, "heatmaps" if models else "boxes", names, how)
    caption = f"{remark} {caption}".strip()
    titles = ["Labels", *(result.name for result in study.models)]
    write_plate(titles, scenes, caption if with_caption else "", out)
    return caption


def _image_named(dataset: Dataset, given: str) -> str:
    """Find an image by its name in the dataset, its file's name or its stem."""
    if given in dataset.by_name:
        return given
    paths = map(PurePosixPath, dataset.by_name)
    found = [str(path) for path in paths if given in (path.name, path.stem)]
    if not found:
        example = dataset.samples[0].name
        raise NadirError(f"{dataset.name} has no image {given}; give a name such as {example}.")
    if len(found) > 1:
        raise NadirError(f"{given} may be {found[0]} or {found[1]}; give the whole name.")
    return found[0]


def _explainable(runs: list[Run]) -> dict[str, Model]:
    """Give the runs' models by key, or refuse before any scoring one that can have no heatmap."""
    from studio.explain.sources import explainable

    for run in runs:
        if not (run.is_model and explainable(run.model())):
            raise NadirError(f"{run.name} has no gradients to make a heatmap from; draw its boxes.")
    return {run.key: run.model() for run in runs}


def _scene(
    study: Study, sample: Sample, marks: pd.DataFrame, models: Sequence[Model], progress: Progress
) -> Scene:
    picture = open_picture(sample.path)
    whole = View.of(picture, [0, 0, *picture.size])
    frame = inset_of(study, marks, picture.size)
    inset = View.of(picture, frame) if frame else None
    is_here = study.tables["objects"]["image"] == sample.name
    labels = object_outlines(study.models[0])[is_here]
    panels = [Panel(counted(len(labels), "object"), {LABEL: _corners(labels)})]
    windows = [view.window for view in (whole, inset) if view]
    for place, result in enumerate(study.models):
        own = marks[marks["run"] == result.name]
        boxes = {mark: _corners(own[own["mark"] == mark]) for mark in (FOUND, MISSED, FALSE)}
        note = ", ".join(f"{len(corners):,} {mark}" for mark, corners in boxes.items())
        if models:
            panels.append(_heat_panel(note, models[place], result, sample, windows, progress))
        else:
            panels.append(Panel(note, boxes))
    return Scene(outcome_of(study, marks), whole, inset, panels)


def _corners(boxes: pd.DataFrame) -> Floats:
    return boxes[CORNERS].to_numpy(float).reshape(-1, 4, 2)


def _heat_panel(
    note: str,
    model: Model,
    result: EvalResult,
    sample: Sample,
    windows: list[Window],
    progress: Progress,
) -> Panel:
    from studio.explain.canvas import resampled
    from studio.explain.heatmaps import explain_image

    settings = Settings(confidence=result.threshold)
    heatmap = explain_image(model, sample.path, (), progress, settings)
    return Panel(note, heat={w: resampled(heatmap.heat, heatmap.window, w) for w in windows})


def _caption(study: Study, kind: str, names: Sequence[str], how: str) -> str:
    what = "Detections, over dimmed images."
    if kind == "heatmaps":
        what = (
            f"{DEFAULTS.title}, for all detections. "
            "Each map has its own peak, so colours do not compare between panels."
        )
    place = "with the most errors"
    if len(study.models) > 1:
        first, *_, last = (result.name for result in study.models)
        how = f"A win is an image where {last} has fewer missed plus false than {first}. {how}"
        place = "that adds most to the difference"
    insets = f"Insets enlarge the place {place}."
    if shows_crops(1 + len(study.models)):
        insets = f"Panels enlarge the framed place, the one {place}. Counts are for whole images."
    runs = "; ".join(map(_run_in_words, study.models))
    chosen = "as given" if study.models[0].chosen_threshold is not None else "at each run's best F1"
    return (
        f"{what} {study.scope} An object is found by a box of its class with an IoU of 0.5 or "
        f"more. {how} {insets} Confidences are {chosen}: {runs}. From the top: {', '.join(names)}."
    )


def _run_in_words(result: EvalResult) -> str:
    """Give the AP too, since counts at one confidence can favour the weaker run."""
    facts = f"AP {result.metrics['AP'] or 0:.1f}"
    if result.predictions.card:
        facts += f", {result.settings_in_words}"
    return f"{result.name} from {result.threshold:.2f} ({facts})"

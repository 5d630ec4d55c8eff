"""Evaluate: a table of many runs, and for A and B the verdict and all that lies behind it."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gradio as gr

from backends.common.errors import NadirError
from studio.common.progress import Progress
from studio.ui.boards import listed_ids, listed_runs, table_of
from studio.ui.choice import Choice, usual_threshold
from studio.ui.downloads import download_folder, file_name, zipped
from studio.ui.frame import Frame
from studio.ui.screens import evaluate_settings, evaluate_table
from studio.ui.slicing import sliced, sources_of
from studio.ui.studies import keep, kept, long_wait, study_of
from studio.ui.widgets import Widget
from studio.ui.wording import in_page_words
from studio.ui.work import Updates
from studio.workspace.runs import Run, all_runs

if TYPE_CHECKING:
    from studio.evaluation.study import Study


def build(frame: Frame) -> None:
    title = "Settings: protocol, split, geometry, class mapping, predictions from other tools"
    with gr.Accordion(title, open=False):
        evaluate_settings.build(frame)
    evaluate_table.build(frame)
    widget = Widget("study", "study", ("open", "start", "save", "slice"))

    def show(progress: Progress, choice: Choice) -> Updates:
        if evaluate_table.is_grouping(choice):
            return widget.showing(waits=True)
        if wait := long_wait(choice):
            return widget.showing(message=wait, action="Detect and score")
        return scored(progress, choice)

    def scored(progress: Progress, choice: Choice) -> Updates:
        study = study_of(choice, progress)
        progress("Scoring", 0, 0)
        facts = {"key": keep(study, choice), "sources": sources_of(choice)}
        return widget.showing(address=choice.address, **facts, **_shown(study, choice))

    def save(progress: Progress, choice: Choice, event: dict[str, Any]) -> Updates:
        study = kept(event["key"], choice, progress)
        progress("Writing", 0, 0)
        return frame.save(_written(study, choice, event["kind"], progress))

    def slice_by(progress: Progress, choice: Choice, event: dict[str, Any]) -> Updates:
        progress("Reading the attributes", 0, 0)
        # A source that cannot be read is refused here, before it enters the address.
        sliced(kept(event["key"], choice, progress), event["sources"])
        return frame.go(options={"slice": "\n".join(event["sources"])})

    frame.fill(widget, [frame.shown("evaluate")], show)
    frame.fill(widget, [widget.component.start], scored)
    frame.act([widget.component.save], save)
    frame.act([widget.component.slice], slice_by)
    frame.opens(widget)


def seed_remark(runs: list[Run]) -> str:
    """Warn against reading a verdict on two seeds as one on their methods."""
    sizes = Counter(run.group for run in all_runs() if run.group)
    if len(runs) < 2 or all(sizes[run.group] < 2 for run in runs):
        return ""
    if runs[0].group == runs[1].group:
        return f"Both are seeds of {runs[0].group}, so they differ only by the luck of training."
    return "This is about single seeds. Only a table of all seeds can judge the methods."


def _shown(study: "Study", choice: Choice) -> dict[str, Any]:
    from studio.evaluation.views import saved_views
    from studio.reports.report import chart_data, findings_of, headline_html, scores_html

    return {
        "headline": headline_html(study, in_page_words, seed_remark([*choice.runs.values()])),
        "scores": scores_html(study),
        "findings": findings_of(study),
        "charts": chart_data(study),
        "gaps": study.attribute_notes,
        "views": [v._asdict() | {"count": len(study.select(v))} for v in saved_views(study)],
        "thresholds": [
            {
                "side": side,
                "shown": model.threshold,
                "usual": usual_threshold(model.predictions),
                "best": model.sweep.best_threshold,
            }
            for side, model in study.sides.items()
        ],
    }


def _written(study: "Study", choice: Choice, kind: str, progress: Progress) -> Path:
    """Write the `report`, the `tables` as a zip, or a figure in the format that `kind` names."""
    from studio.reports.report import write_report, write_tables
    from studio.workflows.figure import draw_figure

    runs = [model.name for model in study.models]
    stem = file_name(study.dataset.name, choice.split, *runs)
    if kind == "tables":
        write_tables(study, folder := download_folder() / f"{stem}_tables")
        return zipped(folder)
    if kind == "report":
        is_listed = listed_ids(choice) and not long_wait(choice, listed_runs(choice))
        board = table_of(choice, progress).board if is_listed else None
        write_report(study, path := download_folder() / f"{stem}_report.html", board)
    elif kind in evaluate_table.FIGURE_FORMATS:
        draw_figure(study, path := download_folder() / f"{stem}_figure.{kind}")
    else:
        raise NadirError(f"Scores cannot be saved as {kind}; reload the page.")
    return path

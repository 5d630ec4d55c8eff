"""Evaluate: the verdict, then the plots, and the objects behind any cell or bar."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import gradio as gr

from studio.common.progress import Progress
from studio.ui.choice import Choice, usual_threshold
from studio.ui.downloads import download_folder, file_name, zipped
from studio.ui.frame import Frame
from studio.ui.screens import evaluate_settings
from studio.ui.studies import keep, kept, long_wait, study_of
from studio.ui.widgets import Widget
from studio.ui.work import Updates

if TYPE_CHECKING:
    from studio.evaluation.study import Study


def build(frame: Frame) -> None:
    title = "Settings: protocol, split, class mapping, predictions from other tools"
    with gr.Accordion(title, open=False):
        evaluate_settings.build(frame)
    board = Widget("study", "study", ("open", "start", "save"))

    def show(progress: Progress, choice: Choice) -> Updates:
        if wait := long_wait(choice):
            return board.showing(message=wait, action="Detect and score")
        return scored(progress, choice)

    def scored(progress: Progress, choice: Choice) -> Updates:
        study = study_of(choice, progress)
        progress("Scoring", 0, 0)
        return board.showing(key=keep(study, choice), address=choice.address, **_board(study))

    def save(progress: Progress, choice: Choice, event: dict[str, Any]) -> Updates:
        study = kept(event["key"], choice, progress)
        progress("Writing", 0, 0)
        return frame.save(_written(study, choice, event["kind"]))

    frame.fill(board, [frame.shown("evaluate")], show)
    frame.fill(board, [board.component.start], scored)
    frame.act([board.component.save], save)
    frame.opens(board)


def _board(study: "Study") -> dict[str, Any]:
    from studio.evaluation.views import saved_views
    from studio.reports.report import chart_data, headline_html

    return {
        "headline": headline_html(study),
        "charts": chart_data(study),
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


def _written(study: "Study", choice: Choice, kind: str) -> Path:
    """Write the `report`, or the `tables` as a zip."""
    from studio.reports.report import write_report, write_tables

    runs = [model.name for model in study.models]
    stem = file_name(study.dataset.name, choice.split, *runs)
    if kind == "report":
        write_report(study, path := download_folder() / f"{stem}_report.html")
        return path
    write_tables(study, folder := download_folder() / f"{stem}_tables")
    return zipped(folder)

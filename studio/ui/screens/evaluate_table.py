"""Evaluate's table of many runs: grouping them into rows, and what can be done with the rows."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from backends.common.errors import NadirError
from backends.common.files import write_text
from studio.common.progress import Progress
from studio.formats.parse_numbering import parse_numbering
from studio.ui.boards import Table, listed_ids, listed_runs, table_of
from studio.ui.choice import NO_MODEL, SIDES, Choice, permitted, run_of
from studio.ui.downloads import download_folder, file_name
from studio.ui.frame import Frame
from studio.ui.pickers import readable_runs
from studio.ui.studies import at_shown_thresholds, long_wait
from studio.ui.widgets import Widget
from studio.ui.wording import in_page_words
from studio.ui.work import Updates
from studio.workspace.names import suggest_groups
from studio.workspace.runs import Run, save_run

if TYPE_CHECKING:
    from studio.evaluation.leaderboard import Leaderboard

TABLE_FORMATS = ("tex", "csv", "json", "html")
FIGURE_FORMATS = ("pdf", "svg", "png")


def build(frame: Frame) -> None:
    widget = Widget("leaderboard", "leaderboard", ("start", "group", "save", "worst"))

    def show(progress: Progress, choice: Choice) -> Updates:
        if is_grouping(choice):
            return widget.showing(address=choice.address, runs=_offered(choice))
        if not listed_ids(choice):
            return widget.showing(address=choice.address)
        if wait := long_wait(choice, listed_runs(choice)):
            return widget.showing(message=wait, action="Detect and make the table")
        return tabulated(progress, choice)

    def tabulated(progress: Progress, choice: Choice) -> Updates:
        return widget.showing(address=choice.address, **_shown(table_of(choice, progress)))

    def group(progress: Progress, choice: Choice, event: dict[str, Any]) -> Updates:
        rows = store_rows(event["rows"], event.get("classes"))
        ids = ",".join(run.id for row in rows for run in row)
        second = rows[1][0].id if rows[1:] else NO_MODEL
        return frame.go(a=rows[0][0].id, b=second, options={"runs": ids, "grouping": None})

    def save(progress: Progress, choice: Choice, event: dict[str, Any]) -> Updates:
        board = table_of(choice, progress).board
        progress("Writing", 0, 0)
        return frame.save(_written(board, choice, event["format"]))

    def worst(progress: Progress, choice: Choice, event: dict[str, Any]) -> Updates:
        place = _worst_scene(table_of(choice, progress), int(event["row"]))
        return frame.go(screen="compare", focus={}, thresholds=dict.fromkeys(SIDES), **place)

    frame.fill(widget, [frame.shown("evaluate")], show)
    frame.fill(widget, [widget.component.start], tabulated)
    frame.act([widget.component.group], group)
    frame.act([widget.component.save], save)
    frame.act([widget.component.worst], worst)


def is_grouping(choice: Choice) -> bool:
    return bool(choice.options.get("grouping"))


def _offered(choice: Choice) -> list[dict[str, Any]]:
    """List the table's runs and then the library's others, each with the row that it suggests."""
    runs = {run.id: run for run in readable_runs()}
    listed = [runs.pop(run_id) for run_id in listed_ids(choice) if run_id in runs]
    every = [*listed, *runs.values()]
    suggested = suggested_rows([run for run in every if not run.is_models_own])
    return [
        {
            "id": run.id,
            "name": run.name,
            "row": run.group or suggested.get(run.name, run.name),
            "listed": run in listed,
            "grouped": bool(run.group) or run.is_models_own,
            "classes": None if run.is_model else run.classes,
        }
        for run in every
    ]


def suggested_rows(runs: list[Run]) -> dict[str, str]:
    """Suggest a row for each run's name. A new seed joins the row that its fellows were given."""
    given = {run.name: run.group for run in runs}
    return {
        name: next(filter(None, map(given.get, names)), group)
        for group, names in suggest_groups(list(given)).items()
        for name in names
    }


def store_rows(rows: list[tuple[str, list[str]]], classes: str | None) -> list[list[Run]]:
    """Store each row's name as its runs' group, and any class numbers with the imported runs."""
    if not rows:
        raise NadirError("A table needs runs; tick the baseline and the others.")
    if classes:
        permitted(replace(run_of(rows[0][1][0]), classes=classes))
        parse_numbering(classes)
    found = [(name, [run_of(run_id) for run_id in ids]) for name, ids in rows]
    return [[_stored(run, name, classes) for run in runs] for name, runs in found]


def _stored(run: Run, group: str, classes: str | None) -> Run:
    # Saving a model's own run would copy it, which a row of that model alone does not need.
    if run.is_models_own and group == run.name:
        return run
    wanted = replace(run, group=group)
    if classes is not None and not run.is_model:
        wanted = replace(wanted, classes=classes)
    return run if wanted == run else save_run(wanted)


def _shown(table: Table) -> dict[str, Any]:
    from studio.reports.leaderboard import leaderboard_charts, leaderboard_html, leaderboard_tables
    from studio.reports.templates import tables_html

    rows = [
        {
            "name": row.name,
            "verdict": row.verdict,
            "runs": [table.run_ids[run.name] for run in row.runs],
            "typical": table.run_ids[row.typical.name],
        }
        for row in table.board.rows
    ]
    return {
        "html": leaderboard_html(table.board, in_page_words),
        "rows": rows,
        "charts": leaderboard_charts(table.board),
        "details": tables_html(leaderboard_tables(table.board)),
    }


def _worst_scene(table: Table, place: int) -> dict[str, str]:
    """Choose where a row loses most to the baseline, or where the baseline has the most errors."""
    rows = table.board.rows
    runs = [row.typical for row in ([rows[0], rows[place]] if place else rows[:1])]
    images = at_shown_thresholds(replace(table.board.study, models=runs), {}).images
    order = {"gain": True, "b_errors": False} if place else {"a_errors": False}
    worst = images.sort_values(list(order), ascending=list(order.values()), kind="stable")
    ids = [*(table.run_ids[run.name] for run in runs), NO_MODEL]
    return {"image": worst["image"].iloc[0], "a": ids[0], "b": ids[1]}


def _written(board: "Leaderboard", choice: Choice, format: str) -> Path:
    from studio.reports.latex import write_latex
    from studio.reports.leaderboard import write_csv
    from studio.reports.report import write_report
    from studio.workflows.figure import draw_figure, middle_seeds

    if format not in (*TABLE_FORMATS, *FIGURE_FORMATS):
        raise NadirError(f"A table cannot be saved as {format}; reload the page.")
    what = "table" if format in TABLE_FORMATS else "figure"
    path = download_folder() / f"{file_name(choice.dataset, choice.split, what)}.{format}"
    if format in FIGURE_FORMATS:
        study, remark = middle_seeds(board.study, board.runs_by_row)
        draw_figure(study, path, remark=remark)
    elif format == "json":
        write_text(path, json.dumps(board.summary, indent=1, ensure_ascii=False))
    elif format == "html":
        write_report(board, path)
    else:
        (write_latex if format == "tex" else write_csv)(board, path)
    return path

"""A study to take away: one HTML file that opens offline, and its tables as CSV and JSON."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
from plotly.offline import get_plotlyjs

from backends.common.files import write_text
from studio.common.spreadsheet import writing_csv
from studio.evaluation.leaderboard import Leaderboard
from studio.evaluation.study import Study
from studio.evaluation.summary import score_tables, summarise
from studio.formats.destinations import SUMMARY, check_file, replacing_tables
from studio.reports.charts import all_charts
from studio.reports.figures import chart_json
from studio.reports.leaderboard import leaderboard_charts, leaderboard_html, leaderboard_tables
from studio.reports.templates import TEMPLATES
from studio.workspace.home import ASSETS


def headline_html(study: Study) -> str:
    """The verdict, its caveats and the scores: the top of the report and of the Evaluate screen."""
    template = TEMPLATES.get_template("headline.html")
    return template.render(study=study, summary=summarise(study), tables=score_tables(study))


def chart_data(study: Study) -> list[dict[str, Any]]:
    return [chart_json(*chart) for chart in all_charts(study)]


def write_report(result: Study | Leaderboard, path: str | Path) -> None:
    """Write a study or a table of many runs as one HTML file."""
    check_file(Path(path), "report")
    page = TEMPLATES.get_template("report.html").render(
        **(_study_parts(result) if isinstance(result, Study) else _leaderboard_parts(result)),
        plotly=get_plotlyjs(),
        style=(ASSETS / "css" / "study.css").read_text(encoding="utf-8"),
        script=(ASSETS / "js" / "charts.js").read_text(encoding="utf-8"),
    )
    write_text(Path(path), page)


def _study_parts(study: Study) -> dict[str, Any]:
    titles = {
        "per-class": "By class",
        "counts": "Counts, with one box for each object",
        "slices": f"By scale and {study.occlusion_title}",
        "costs": "AP50 that repairing each kind of error would gain",
    }
    tables = score_tables(study)
    return {
        "study": study,
        "names": [model.name for model in study.models],
        "headline": headline_html(study),
        "charts": chart_data(study),
        "tables": {title: tables[name].to_dict("records") for name, title in titles.items()},
    }


def _leaderboard_parts(board: Leaderboard) -> dict[str, Any]:
    return {
        "study": board.study,
        "names": [row.name for row in board.rows],
        "headline": leaderboard_html(board),
        "charts": leaderboard_charts(board),
        "tables": leaderboard_tables(board),
    }


def write_tables(study: Study, out: str | Path) -> list[Path]:
    """Write a study as JSON and CSV, in place of any earlier study in that folder."""
    folder = Path(out)
    tables = _scores_with_settings(study) | _box_tables(study)
    with replacing_tables(folder) as draft:
        write_text(draft / SUMMARY, json.dumps(summarise(study), indent=1, ensure_ascii=False))
        for name, table in tables.items():
            with writing_csv(draft / f"{name}.csv", table.columns) as add:
                for row in table.itertuples(index=False):
                    add(row)
    return [folder / SUMMARY, *(folder / f"{name}.csv" for name in tables)]


def _scores_with_settings(study: Study) -> dict[str, pd.DataFrame]:
    """Make each table say how it was computed, since a CSV file travels alone."""
    settings = {model.name: model.settings_in_words for model in study.models}
    tables = score_tables(study)
    for table in tables.values():
        if "model" in table:
            table["settings"] = table["model"].map(settings)
        else:
            table["settings"] = "; ".join(f"{name}: {words}" for name, words in settings.items())
        table["split"] = study.split or ""
        table["geometry"] = study.geometry
    return tables


def _box_tables(study: Study) -> dict[str, pd.DataFrame]:
    if len(study.models) > 2:
        return {"objects": study.objects, "detections": study.detections}
    sides = {f"{side}-detections": study.tables[side] for side in study.sides}
    return {"objects": study.tables["objects"], **sides}

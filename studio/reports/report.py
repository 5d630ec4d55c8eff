"""A study to take away: one HTML file that opens offline, and its tables as CSV and JSON."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
from plotly.offline import get_plotlyjs

from backends.common.files import write_text
from studio.common.spreadsheet import writing_csv
from studio.evaluation.leaderboard import Leaderboard, said_once
from studio.evaluation.study import Study
from studio.evaluation.summary import score_tables, summarise
from studio.formats.destinations import SUMMARY, check_file, replacing_tables
from studio.reports.charts import all_charts
from studio.reports.differences import tiles_of
from studio.reports.figures import chart_json
from studio.reports.gallery import extreme_images
from studio.reports.leaderboard import leaderboard_charts, leaderboard_html, leaderboard_tables
from studio.reports.templates import TEMPLATES, Reword, tables_html
from studio.workspace.home import ASSETS


def headline_html(study: Study, reword: Reword = str, remark: str = "") -> str:
    """Render the verdict, the differences and the caveats, which open the report and Evaluate."""
    template = TEMPLATES.get_template("headline.html")
    return template.render(
        study=study,
        summary=summarise(study),
        tiles=tiles_of(study),
        input_notes=said_once(study.input_notes, {run.name: [run] for run in study.models}),
        reword=reword,
        remark=remark,
    )


def scores_html(study: Study) -> str:
    titles = {
        "scores": "Scores",
        "per-class": "By class",
        "attributes": "By attribute",
        "counts": "Counts, with one box for each object",
        "slices": f"By scale and {study.occlusion_title}",
        "costs": "AP50 that repairing each kind of error would gain",
    }
    tables = score_tables(study)
    rows = {titles[name]: tables[name].to_dict("records") for name in titles if name in tables}
    return tables_html(rows, study.count_sentences)


def findings_of(study: Study) -> list[dict[str, Any]]:
    """Give each sentence on what stands out, with the selection of the objects that it is about."""
    selections = {each.sentence: study.selection_of(each)._asdict() for each in study.findings}
    return [
        {"sentence": sentence, "selection": selections.get(sentence)}
        for sentence in study.finding_sentences
    ]


def chart_data(study: Study) -> list[dict[str, Any]]:
    return [chart_json(*chart) for chart in all_charts(study)]


def write_report(
    result: Study | Leaderboard, path: str | Path, table: Leaderboard | None = None
) -> None:
    """Write a study or a table of many runs as one HTML file. A `table` comes before a study."""
    check_file(Path(path), "report")
    results = [table, result] if table else [result]
    first = results[0]
    page = TEMPLATES.get_template("report.html").render(
        study=first if isinstance(first, Study) else first.study,
        names=[each.name for each in (first.models if isinstance(first, Study) else first.rows)],
        parts=[_study_part(r) if isinstance(r, Study) else _table_part(r) for r in results],
        plotly=get_plotlyjs(),
        style=(ASSETS / "css" / "study.css").read_text(encoding="utf-8"),
        script=(ASSETS / "js" / "charts.js").read_text(encoding="utf-8"),
    )
    write_text(Path(path), page)


def _study_part(study: Study) -> dict[str, Any]:
    return {
        "headline": headline_html(study),
        "findings": study.finding_sentences,
        "charts": chart_data(study),
        "tables": scores_html(study) + tables_html(extreme_images(study), study.attribute_notes),
    }


def _table_part(board: Leaderboard) -> dict[str, Any]:
    return {
        "headline": leaderboard_html(board),
        "charts": leaderboard_charts(board),
        "tables": tables_html(leaderboard_tables(board)),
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
    # Its column of the protocol is also what tells this table from a user's own images.csv.
    protocol = study.protocol.title
    if len(study.models) > 2:
        images = study.images_by_run.assign(protocol=protocol)
        return {"objects": study.objects, "detections": study.detections, "images": images}
    images = study.images.assign(protocol=protocol)
    sides = {f"{side}-detections": study.tables[side] for side in study.sides}
    return {"objects": study.tables["objects"], **sides, "images": images}

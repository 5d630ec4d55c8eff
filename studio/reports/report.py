"""A study to take away: one HTML file that opens offline, and its tables as CSV and JSON."""

import json
from pathlib import Path
from typing import Any

from plotly.offline import get_plotlyjs

from backends.common.files import write_text
from studio.common.spreadsheet import writing_csv
from studio.evaluation.study import Study
from studio.evaluation.summary import score_tables, summarise
from studio.reports.charts import all_charts
from studio.reports.figures import chart_json
from studio.reports.templates import TEMPLATES
from studio.workspace.home import ASSETS


def headline_html(study: Study) -> str:
    """The verdict, its caveats and the scores: the top of the report and of the Evaluate screen."""
    template = TEMPLATES.get_template("headline.html")
    return template.render(study=study, summary=summarise(study), tables=score_tables(study))


def chart_data(study: Study) -> list[dict[str, Any]]:
    return [chart_json(*chart) for chart in all_charts(study)]


def write_report(study: Study, path: str | Path) -> None:
    page = TEMPLATES.get_template("report.html").render(
        study=study,
        headline=headline_html(study),
        tables=score_tables(study),
        charts=chart_data(study),
        plotly=get_plotlyjs(),
        style=(ASSETS / "css" / "study.css").read_text(encoding="utf-8"),
        script=(ASSETS / "js" / "charts.js").read_text(encoding="utf-8"),
    )
    write_text(Path(path), page)


def write_tables(study: Study, out: str | Path) -> list[Path]:
    folder = Path(out)
    rows = {
        f"{name}-detections" if name in study.sides else name: t for name, t in study.tables.items()
    }
    paths = [folder / "summary.json"]
    write_text(paths[0], json.dumps(summarise(study), indent=1, ensure_ascii=False))
    for name, table in (score_tables(study) | rows).items():
        paths.append(folder / f"{name}.csv")
        with writing_csv(paths[-1], table.columns) as add:
            for row in table.itertuples(index=False):
                add(row)
    return paths

"""Charts, views and tables on paper."""

import base64
import os
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from PIL import Image

import studio
from studio.media.picture import Photo
from studio.reports.figures import chart_json
from studio.reports.grids import change_grid
from studio.reports.printed_chart import write_chart
from studio.reports.printed_view import ShownView, write_view
from studio.reports.report import chart_data
from tests.helpers import SAMPLE, dataset_of, study_of, write
from tests.seeded_runs import write_runs

AWKWARD = ["[base] 50% & co", r"*a_b^2 #1 \input{x} ~$", 'é ß α ± "q" <|> ’ – --', "模型 ✓ Ж ω²"]
DOCUMENT = r"""\documentclass[twocolumn]{article}
\usepackage[textwidth=6.875in]{geometry}
\usepackage{booktabs}
\begin{document}Text.\input{table}\input{costs}\end{document}
"""


def test_the_latex_compiles_and_fits_the_page_whatever_the_rows_are_called(tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex, with booktabs")
    shares = {f"m{i}": 0.5 + i / 10 for i in range(len(AWKWARD))}
    runs = write_runs(SAMPLE, tmp_path / "runs", shares, seeds=2)
    specs = [f"{name}={runs}/m{i}_s*/*.json" for i, name in enumerate(AWKWARD)]
    board = studio.table(SAMPLE, *specs)
    studio.write_latex(board, tmp_path / "table.tex")
    costs = {"parameters": 120e6, "GFLOPs": 250.5, "latency_ms": 1200}
    rows = [replace(row, name=f"{row.name} {n}", costs=costs) for n in "ab" for row in board.rows]
    studio.write_latex(replace(board, rows=rows), tmp_path / "costs.tex")
    write(tmp_path / "paper.tex", DOCUMENT)
    done = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"],
        cwd=tmp_path,
        env=os.environ | {"TEXMFVAR": str(tmp_path / "fonts")},
        capture_output=True,
        errors="replace",
    )
    assert done.returncode == 0, done.stdout[-1500:]
    assert "Overfull" not in done.stdout and "Missing character" not in done.stdout


def test_a_chart_of_each_kind_keeps_its_names_as_text(tmp_path):
    name = r"$\bad_$ <b> & co"
    found = [[[0, 0, 20, 20, 0.9, 0]]]
    study = study_of(dataset_of([[([0, 0, 20, 20], 0)]], [name]), found, found)
    charts = chart_data(study)
    for start in ("AP50 by class", "Confusion", "Precision and recall by class"):
        chart = next(chart for chart in charts if chart["title"].startswith(start))
        write_chart(chart["data"], chart["layout"], out := tmp_path / "chart.svg")
        assert name in [text.text for text in ElementTree.parse(out).iterfind(".//{*}text")]


def test_a_cell_of_one_object_is_paler_than_a_smaller_gain_on_many():
    many = [([30 * i, 100, 30 * i + 20, 120], 0) for i in range(30)]
    lone = ([0, 200, 200, 400], 0)
    found = [[*box, 0.9, 0] for box, _ in (lone, *many)]
    study = study_of(dataset_of([[lone, *many]]), [found[7:]], [found], threshold=0.5)
    [cells] = chart_json("", "", change_grid(study))["data"]
    *_, of_many, _, of_one = cells["z"][0]
    assert "+100.0" in cells["text"][0][-1] and 0 < of_one < of_many / 2


def test_a_view_puts_its_shapes_on_the_pixels_that_they_mark(tmp_path):
    pixels = np.zeros((100, 200, 3), np.uint8)
    pixels[40:60, 120:140] = (255, 0, 0)
    cover = {"points": [(120, 40), (140, 40), (140, 50), (120, 50)], "fill": "#0000ff"}
    pane = {"title": "A", "shapes": [cover], "texts": []}
    ramp = base64.b64encode(cv2.imencode(".png", np.zeros((1, 8, 3), np.uint8))[1])
    bar = {"colours": ramp, "low": "0", "high": "peak"}
    shown = ShownView(frame=(100.5, 30.5, 180, 70), panes=[pane, pane], bar=bar)
    write_view(shown, Photo(pixels), out := tmp_path / "view.png")
    red, _, blue = np.moveaxis(np.array(Image.open(out).convert("RGB"), int), 2, 0)
    rows, columns = np.nonzero(blue - red > 200)
    rows_below, columns_below = np.nonzero(red - blue > 200)
    assert len(rows) == pytest.approx(len(rows_below), rel=0.1)
    assert columns.mean() == pytest.approx(columns_below.mean(), abs=3)
    assert rows.mean() < rows_below.mean()


def test_an_axis_that_the_browser_reversed_stays_reversed(tmp_path):
    points = {"x": [1, 2], "y": ["first", "second"], "mode": "markers"}
    layout = {"yaxis": {"autorange": True, "range": [1.5, -0.5]}}
    write_chart([points], layout, out := tmp_path / "chart.svg")
    tops = {text.text: text.get("y") for text in ElementTree.parse(out).iterfind(".//{*}text")}
    assert float(tops["first"]) < float(tops["second"])

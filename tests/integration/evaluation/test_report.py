"""What a study shows and hands out."""

import json

import pytest

import studio
from studio.evaluation.study import Selection
from studio.reports.charts import all_charts
from studio.reports.crops import crops_of
from tests.helpers import SAMPLE, dataset_of, nadir, read_csv, study_of

HOSTILE = "=</script><img src=x onerror=alert(1)>"


def test_compare_gives_the_keys_of_its_contract_and_python_gives_the_same(tmp_path):
    arguments = ("compare", SAMPLE, "yolov5n-p2", "bpim-n")
    result = nadir(*arguments, "--json", "--tables", tmp_path).json
    assert (
        result["delta"]["AP"]["low"]
        <= result["delta"]["AP"]["value"]
        <= result["delta"]["AP"]["high"]
    )
    assert result["delta"]["AP"]["value"] == pytest.approx(
        result["b"]["metrics"]["AP"] - result["a"]["metrics"]["AP"], abs=0.001
    )
    assert result["fixed"] == sum(int(row["fixed"]) for row in read_csv(tmp_path / "slices.csv"))
    assert result["broken"] == sum(
        row["change"] == "broken" for row in read_csv(tmp_path / "objects.csv")
    )
    assert result["unfair"] == []
    assert result == json.loads((tmp_path / "summary.json").read_text())
    study = studio.compare(SAMPLE, "yolov5n-p2", "bpim-n")
    assert studio.summarise(study) == result
    assert result["sentence"] in nadir(*arguments).out

    charts = {chart.title.split(":")[0]: chart.figure.data[0] for chart in all_charts(study)}
    confusion, sizes = charts["Confusion"], charts["Objects by scale"]
    for counts, clicks in (
        *zip(confusion.text, confusion.customdata, strict=True),
        (sizes.y, sizes.customdata),
    ):
        assert [int(count or 0) for count in counts] == [
            len(study.select(Selection(**c))) for c in clicks
        ]
    page = crops_of(study, Selection("", "objects", {"change": ["both"]}))
    assert {side["note"] for crop in page["crops"] for side in crop["sides"].values()} == {"found"}


def test_class_names_stay_text_in_the_report_the_plots_and_the_tables(tmp_path):
    found = [[[0, 0, 20, 20, 0.9, 0]]]
    study = study_of(dataset_of([[([0, 0, 20, 20], 0)]], [HOSTILE]), found, found)
    studio.write_report(study, tmp_path / "report.html")
    assert "<img src=x" not in (tmp_path / "report.html").read_text()
    drawn = [
        value
        for chart in all_charts(study)
        for trace in chart.figure.data
        for value in (trace.name, *trace.x)
    ]
    assert HOSTILE not in drawn and any("&lt;img" in str(value) for value in drawn)
    studio.write_tables(study, tmp_path)
    assert read_csv(tmp_path / "per-class.csv")[0]["class"] == f"'{HOSTILE}"

"""Reports and tables replace earlier ones, and nothing else."""

import pytest

import studio
from studio import NadirError, open_dataset
from studio.formats.destinations import replacing_tables
from tests.helpers import SAMPLE, nadir, write
from tests.uploads import ROW


@pytest.fixture
def run(tmp_path):
    return write(tmp_path / "run/synthetic-street-1.txt", ROW).parent


def names_in(folder):
    return {file.name for file in folder.iterdir()}


@pytest.mark.parametrize(
    ("command", "option"),
    [("evaluate", "--report"), ("table", "--report"), ("table", "--latex"), ("table", "--csv")],
)
def test_a_users_file_is_refused_before_scoring(tmp_path, command, option):
    mine = write(tmp_path / "paper.tex", "mine")
    refusal = nadir(command, SAMPLE, "no-such-model", option, mine, status=1).err
    assert f"would replace {mine}" in refusal and mine.read_text() == "mine"


def test_a_users_summary_is_refused_before_scoring(tmp_path):
    write(tmp_path / "summary.json", {"dataset": "mine"})
    refusal = nadir("compare", SAMPLE, "no", "such", "--tables", tmp_path, status=1).err
    assert "would replace summary.json" in refusal


def test_the_same_command_replaces_its_own_files(run, tmp_path):
    files = ["--latex", tmp_path / "t.tex", "--csv", tmp_path / "t.csv"]
    for name in ("first", "second"):
        nadir("table", SAMPLE, f"{name}={run}", *files, "--report", tmp_path / "t.html")
    assert all("second" in file.read_text() for file in tmp_path.glob("t.*"))


def test_new_tables_leave_none_of_an_earlier_study_and_all_else(run, tmp_path):
    out = write(tmp_path / "out/detections.csv", "image,left,top").parent
    nadir("compare", SAMPLE, run, run, "--tables", out)
    assert "b-detections.csv" in names_in(out)
    nadir("evaluate", SAMPLE, run, "--tables", out)
    assert {"counts.csv", "a-detections.csv", "detections.csv"} < names_in(out)
    assert "b-detections.csv" not in names_in(out)


def test_tables_inside_a_dataset_are_not_taken_for_labels(run, sample):
    nadir("evaluate", sample, run, "--tables", sample / "tables")
    assert open_dataset(sample).notes == []


def test_python_keeps_a_users_file_too(run, tmp_path):
    mine = write(tmp_path / "paper.tex", "mine")
    board = studio.table(SAMPLE, run, costs=False)
    for writer in (studio.write_report, studio.write_latex, studio.write_csv):
        with pytest.raises(NadirError, match="would replace"):
            writer(board, mine)


def test_one_table_of_the_users_stops_all_of_them(tmp_path):
    mine = write(tmp_path / "out/costs.csv", "\ufeffitem,protocol,price\r\n")
    with pytest.raises(NadirError, match=r"costs\.csv"), replacing_tables(mine.parent) as draft:
        for name in ("summary.json", "costs.csv"):
            write(draft / name, "")
    assert names_in(mine.parent) == {"costs.csv"} and "price" in mine.read_text()

"""Runs, each with its own settings, from files to scores."""

import shutil
from dataclasses import replace

import pytest
from PIL import Image

import studio
from backends.common.errors import NadirError
from studio.evaluation.study import Selection
from studio.reports.charts import all_charts
from studio.reports.crops import crops_of
from studio.reports.report import headline_html
from studio.workflows.scoring import Options, check_mapping, score
from studio.workspace.runs import find_run, run_with
from tests.helpers import dataset_of, nadir, painted, read_csv, study_of, write

RED = [20, 20, 60, 40]
BLUE = [100, 50, 140, 70]
ROWS = ["0.2 0.3 0.2 0.2", "0.6 0.6 0.2 0.2"]


@pytest.fixture
def data(tmp_path):
    """A YOLO dataset with two images in `val` and one in `test`."""
    root = tmp_path / "data"
    for name in ("val/a", "val/b", "test/c"):
        write(root / f"labels/{name}.txt", f"0 {ROWS[0]}\n1 {ROWS[1]}\n")
        image = write(root / f"images/{name}.png", b"")
        Image.fromarray(painted((200, 100), [RED], [BLUE])).save(image)
    return write(root / "data.yaml", "val: images/val\ntest: images/test\nnames: [red, blue]\n")


def perfect(folder, numbers=(0, 1)):
    for name in "ab":
        rows = (f"{number} {row} 0.9\n" for number, row in zip(numbers, ROWS, strict=True))
        write(folder / f"labels/{name}.txt", "".join(rows))
    return folder / "labels"


def test_each_side_has_its_own_name_and_class_numbers(data, tmp_path):
    sides = perfect(tmp_path / "exp"), perfect(tmp_path / "exp2", (1, 0))
    assert nadir("compare", data, *sides, "--json").json["delta"]["AP"]["value"] == -100
    out = tmp_path / "tables"
    result = nadir("compare", data, *sides, "--classes-b", "blue,red", "--json", "--tables", out)
    a, b = result.json["a"], result.json["b"]
    assert result.json["delta"]["AP"]["value"] == 0
    assert (a["model"], a["class_numbering"], a["scale"]) == ("exp", None, None)
    assert (b["model"], b["class_numbering"]) == ("exp2", "blue,red")
    row = read_csv(out / "per-class.csv")[1]
    assert (row["settings"], row["split"]) == ("imported, classes blue,red", "val")


def test_a_score_names_its_split_and_each_runs_scale(data, blobs, tmp_path):
    larger = run_with(find_run(blobs), scale=2)
    report = tmp_path / "report.html"
    result = nadir("compare", data, blobs, larger.name, "--json", "--report", report).json
    assert (result["split"], result["geometry"], result["images"]) == ("val", "hull", 2)
    assert (result["a"]["scale"], result["b"]["scale"]) == (1, 2)
    assert "scale 2, tiles of 640 px" in report.read_text()
    whole = nadir("evaluate", data, blobs, "--split", "test", "--whole-image", "--json").json
    assert (whole["split"], whole["images"], whole["whole_image"]) == ("test", 1, True)
    assert studio.summarise(studio.evaluate(data, blobs, split="all"))["images"] == 3
    assert (
        "choose test or val or all" in nadir("evaluate", data, blobs, "--split", "x", status=1).err
    )


def test_any_two_of_many_runs_can_be_set_against_each_other(data, tmp_path):
    folders = [perfect(tmp_path / "x"), perfect(tmp_path / "y"), perfect(tmp_path / "z", (1, 0))]
    study = studio.evaluate(data, *folders)
    found = study.objects.query("outcome == 'found'")["run"].value_counts()
    assert found.to_dict() == {"x": 4, "y": 4}
    assert len(study.pair("y", "z").tables["objects"].query("change == 'broken'")) == 4
    assert [run["model"] for run in studio.summarise(study)["runs"]] == ["x", "y", "z"]


def test_a_zip_is_scored_with_the_datasets_notes(data, tmp_path):
    archive = shutil.make_archive(tmp_path / "exp7", "zip", perfect(tmp_path / "exp").parent)
    dataset = replace(studio.open_dataset(data), notes=["A label file has changed."])
    study = score(dataset, [archive], Options())
    result = studio.summarise(study)
    assert (result["model"], result["metrics"]["AP"]) == ("exp7", 100)
    assert dataset.notes[0] in result["notes"] and dataset.notes[0] in headline_html(study)


def test_a_typo_in_a_mapping_is_named(data, blobs):
    typo = "names bleu, which is no class of either side"
    study = studio.evaluate(data, blobs, mapping="red=bleu", lenient_mapping=True)
    assert typo in studio.summarise(study)["notes"][0]
    with pytest.raises(NadirError, match=typo):
        check_mapping(study.dataset, [find_run(blobs)], "red=bleu")
    check_mapping(study.dataset, [find_run(blobs)], "red=person; red=blue", "red=person")


def test_a_cut_off_image_stops_neither_the_report_nor_the_crops(sample, tmp_path):
    image = sample / "images/synthetic-street-1.jpg"
    image.write_bytes(image.read_bytes()[:20_000])
    write(tmp_path / "found" / f"{image.stem}.txt", "10,10,20,20,0.9,4,-1,-1\n")
    study = studio.evaluate(sample, tmp_path / "found")
    studio.write_report(study, tmp_path / "report.html")
    assert (study.scenes["bright"] | study.scenes["dark"]).tolist() == [False] + [True] * 5
    crops = crops_of(study, Selection("", "objects", {}))["crops"]
    unread = {crop["image"] for crop in crops if "cannot be read" in crop["caption"]}
    assert unread == {image.name} and len(crops) == 24


def test_a_tiny_loss_is_not_drawn_as_minus_zero():
    labels = [([30 * i, 30 * j, 30 * i + 20, 30 * j + 20], 0) for i in range(20) for j in range(20)]
    found = [[*box, 0.9, 0] for box, _ in labels]
    study = study_of(dataset_of([labels] * 6), [found] * 6, [found[1:], *[found] * 5])
    [chart] = [chart for chart in all_charts(study) if chart.title.startswith("B's gain in recall")]
    assert "<b>+0.0</b><br>+0 −1<br>of 2,400" in chart.figure.data[0].text[0]

"""VisDrone, DOTA and WiderPerson labels, as people really save them."""

import pytest

from studio import NadirError
from studio.datasets.labels import Role
from studio.formats.read_dataset import read_dataset
from tests.helpers import blank, nadir, read_csv, write

ROWS = ["10,20,30,40,1,4,1,2", "0,0,50,50,0,0,0,0", "5,5,9,9,0,11,0,1"]


def visdrone(folder, content):
    blank(folder / "images/a.jpg")
    write(folder / "annotations/a.txt", content)
    return read_dataset(folder)


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(ROWS),
        ",\r\n".join(ROWS) + "\r\n\r\n",
        "\ufeff" + "\n".join(ROWS),
        "\n\n".join(ROWS) + "\n \n",
        ",\n".join(ROWS) + ",",
        "\n".join(ROWS).replace(",", ", "),
        '"' + '"\n"'.join(ROWS).replace(",", '","') + '"',
    ],
    ids=["clean", "CRLF", "byte-order mark", "blank lines", "trailing commas", "spaces", "quoted"],
)
def test_visdrone_keeps_regions_occlusion_and_truncation(tmp_path, content):
    dataset = visdrone(tmp_path, content)
    car, region, other = dataset.samples[0].labels
    assert (dataset.format, dataset.classes[car.class_id]) == ("visdrone", "car")
    assert (car.xyxy, car.truncation, car.occlusion) == ([10, 20, 40, 60], 1, 2)
    assert (region.role, other.role) == (Role.REGION, Role.OTHER)


def test_a_box_partly_outside_the_image_and_an_empty_file_are_kept_as_they_are(tmp_path):
    assert visdrone(tmp_path, "-5,90,30,40,1,4,1,0").samples[0].labels.xyxy.tolist() == [
        [-5, 90, 25, 130]
    ]
    empty = visdrone(tmp_path, "").samples[0]
    assert empty.has_label_file and not len(empty.labels)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{ROWS[0]}\n10,20,30", "a.txt, line 2: expected the 8"),
        ("10,20,x,40,1,4,0,0", "a.txt, line 1: 'x' is not a number"),
        ("10,20,nan,40,1,4,0,0", "not a number"),
        ("10,20,30,40,1,12,0,0", "category 12"),
        ("10,20,30,40,0.9,4,-1,-1", "score 0.9"),
        ("10,20,-3,40,1,4,0,0", "negative"),
        (ROWS[0].encode("utf-16"), "a.txt is not UTF-8"),
        (f"{ROWS[0]}\n" * 100_001, "over the limit of 100,000 boxes"),
    ],
    ids=range(8),
)
def test_a_wrong_row_is_named_with_its_file_and_cause(tmp_path, content, message):
    with pytest.raises(NadirError, match=message):
        visdrone(tmp_path, content)


def test_the_official_files_quirks_lose_no_row_and_break_no_score(shared, tmp_path):
    quirks, expected = shared / "data/quirks", {}
    for row in read_csv(quirks / "image_sizes.csv"):
        text = (quirks / f"{row['stem']}.txt").read_text()
        blank(tmp_path / f"data/images/{row['stem']}.jpg", (int(row["width"]), int(row["height"])))
        for folder in ("data/annotations", "found"):
            write(tmp_path / folder / f"{row['stem']}.txt", text)
        expected[f"{row['stem']}.jpg"] = len(text.split())
    dataset = read_dataset(tmp_path / "data")
    assert {sample.name: len(sample.labels) for sample in dataset.samples} == expected
    assert any(
        label.xyxy[1] == label.xyxy[3] for sample in dataset.samples for label in sample.labels
    )
    assert (
        nadir("evaluate", tmp_path / "data", tmp_path / "found", "--json").json["metrics"]["AP"]
        > 95
    )


def test_dota_reads_past_headers_and_keeps_corners_and_flags(tmp_path):
    blank(tmp_path / "images/P0001.png")
    rows = [
        "imagesource:GoogleEarth",
        "gsd:null",
        "10 0 20 10 10 20 0 10 ship 1",
        "1 1 5 1 5 5 1 5 plane",
        "1 1 5 1 5 5 1 5 container-crane 0",
    ]
    write(tmp_path / "labelTxt/P0001.txt", "\r\n".join(rows))
    dataset = read_dataset(tmp_path)
    ship, plane, crane = dataset.samples[0].labels
    assert [dataset.classes[label.class_id] for label in (ship, plane, crane)] == [
        "ship",
        "plane",
        "container-crane",
    ]
    assert (ship.xyxy, ship.corners) == ([0, 0, 20, 20], [10, 0, 20, 10, 10, 20, 0, 10])
    assert (ship.role, plane.role) == (Role.DIFFICULT, Role.OBJECT)


def test_widerperson_has_one_class_and_its_own_splits(tmp_path):
    for name in ("000001", "000002", "000003"):
        blank(tmp_path / f"Images/{name}.jpg")
    write(
        tmp_path / "Annotations/000001.jpg.txt",
        "5\n" + "".join(f"{kind} 1 2 30 40\n" for kind in range(1, 6)),
    )
    write(tmp_path / "Annotations/000002.jpg.txt", "0\n")
    write(tmp_path / "train.txt", "000002\n")
    write(tmp_path / "val.txt", "000001\n")
    dataset = read_dataset(tmp_path)
    labels = dataset.samples[0].labels
    assert (dataset.format, dataset.classes, dataset.scored_split) == (
        "widerperson",
        ["person"],
        "val",
    )
    assert (labels.objects.occlusion.tolist(), labels.regions.tolist()) == (
        [0, 0, 1, 0],
        [[1, 2, 30, 40]],
    )
    assert [sample.done for sample in dataset.samples] == [True, True, False]
    write(tmp_path / "Annotations/000002.jpg.txt", "2\n1 1 2 30 40\n")
    assert "000002.jpg.txt should begin with" in read_dataset(tmp_path).skipped[0]

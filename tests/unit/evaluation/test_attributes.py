"""Attributes of images from each source, their groups, and the table with a row for each image."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from backends.common.errors import NadirError
from studio.datasets.dataset import Sample
from studio.evaluation.attributes import Attribute, read_attributes
from studio.evaluation.summary import summarise
from tests.helpers import dataset_of, study_of, write

CAR = [100, 100, 140, 120]
FAR = [500, 500, 540, 520]


def samples_called(*names, folder=Path("/data/images")):
    return [Sample(name, folder / name) for name in names]


def read(samples, source):
    return {each.name: each.by_image for each in read_attributes(samples, source)}


@pytest.mark.parametrize(
    "content",
    [
        "image,weather,wind\n007.jpg,fog,1.5\n008.jpg,rain,12\nelsewhere.jpg,sun,3\n",
        "\ufeffFile Name;weather;wind;;\r\n007.JPG;fog ;1,5;;\r\n008.jpg; rain;12;;\r\n;;;;\r\n",
        'sep=,\nwind,weather,Image\n"1,5",fog,C:\\flight\\images\\007.jpg\n12,"rain",008\n',
        "Flight log\t\t\n\nimage\tweather\twind\n7\tfog\t1.5 m/s\n8\train\t12 m/s\n9\t#N/A\t\n",
        "image,weather,wind\r007.jpg,fog,1.5\r007.jpg,fog,1.5\r008.jpg,rain,1.2E+01\r009.jpg",
    ],
    ids=["clean", "German Excel", "paths and quotes", "title, units, lost zeros", "old Mac"],
)
def test_a_table_as_spreadsheets_save_it(tmp_path, content):
    samples = samples_called("007.jpg", "008.jpg", "009.jpg")
    assert read(samples, write(tmp_path / "log.csv", content)) == {
        "weather": {"007.jpg": "fog", "008.jpg": "rain"},
        "wind": {"007.jpg": 1.5, "008.jpg": 12},
    }


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a/1.jpg,fog\n", "needs a column called image"),
        ("image,sky\n1.jpg,fog\n", "line 2: 1.jpg could be a/1.jpg or b/1.jpg"),
        ("image,sky\na/1.jpg,fog\na/1.jpg,sun\n", "line 3 gives a/1.jpg a second sky"),
        ("image,wind\na/1.jpg,1,5\n", "line 2 has more values"),
        ('image,height\na/1.jpg,"1,200"\n', "decimal comma or a thousands separator"),
        ("image,sky,sky\na/1.jpg,fog,sun\n", "two columns called sky"),
        ("image,sky\n2.jpg,fog\n", "names such as a/1.jpg"),
        ('image,sky\na/1.jpg,"fog\nb/1.jpg,sun\n', "quotation mark"),
        ("image,sky\na/1.jpg,trüb\n".encode("cp1252"), "UTF-8"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(NadirError, match=cause):
        read(samples_called("a/1.jpg", "b/1.jpg"), write(tmp_path / "log.csv", content))


def test_a_pattern_names_its_attributes():
    samples = samples_called("north/f_40m.jpg", "south/f_120m.jpg", "other.jpg")
    assert read(samples, r"(?P<site>\w+)/f_(?P<altitude>\d+)m") == {
        "site": {"north/f_40m.jpg": "north", "south/f_120m.jpg": "south"},
        "altitude": {"north/f_40m.jpg": 40, "south/f_120m.jpg": 120},
    }


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("altitude", "a pattern that names its attributes"),
        ("(?P<a>", "or pattern: missing"),
        ("(?P<a>z)", "fits no image's name"),
        ("log.xlsx", "save its sheet as CSV"),
        ("absent.csv", "does not exist"),
        ("exif", "No scored image has a camera's"),
        ("exif:Lens", "tag called Lens"),
        (["(?P<a>a)", "(?P<a>j)"], "given twice"),
    ],
)
def test_a_source_that_gives_nothing_is_refused(source, cause):
    with pytest.raises(NadirError, match=cause):
        read(samples_called("a.jpg"), source)


def test_exif_and_xmp(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Model] = "FC300S\0\0"
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2016:06:23 16:32:27"
    xmp = b'<a dji:RelativeAltitude="+40.50"><dji:FlightYawDegree>-3.5</dji:FlightYawDegree></a>'
    Image.new("RGB", (8, 8)).save(tmp_path / "a.jpg", exif=exif, xmp=xmp)
    samples = samples_called("a.jpg", "absent.jpg", folder=tmp_path)
    usual = {"altitude": 40.5, "camera": "FC300S", "date": "2016-06-23", "hour": 16}
    assert read(samples, "exif") == {name: {"a.jpg": value} for name, value in usual.items()}
    assert read(samples, "exif:flightyawdegree") == {"flightyawdegree": {"a.jpg": -3.5}}


def test_a_street_under_trees_is_not_dark_and_one_under_lamps_is(tmp_path):
    for name, shade, share, lit in (("trees.png", 30, 65, 125), ("lamps.png", 45, 85, 255)):
        row = np.where(np.arange(100) < share, shade, lit).astype(np.uint8)
        Image.fromarray(np.tile(row, (50, 1))).save(tmp_path / name)
    samples = samples_called("trees.png", "lamps.png", "absent.png", folder=tmp_path)
    assert read(samples, "light") == {"light": {"trees.png": "bright", "lamps.png": "dark"}}


@pytest.mark.parametrize(
    ("cells", "sizes"),
    [
        (["100", "60", "60", ""], {"60": 2, "100": 1, "(unknown)": 1}),
        (range(1, 21), {"1 to 5": 5, "6 to 10": 5, "11 to 15": 5, "16 to 20": 5}),
        ([20240601, 20240602], {"20240601": 1, "20240602": 1}),
        (["Fog", "fog", "2024_06"], {"2024_06": 1, "Fog": 2}),
        ("aabcdefghijklmn", {"a": 2, **dict.fromkeys("bcdefghijkl", 1), "(others)": 2}),
        (["n/a"], {"(unknown)": 1}),
    ],
)
def test_values_are_grouped_in_order(cells, sizes):
    by_image = {str(i): str(cell) for i, cell in enumerate(cells)}
    groups = Attribute.of("x", by_image).groups(list(by_image))
    assert [(title, members.sum()) for title, members in groups.items()] == list(sizes.items())


@pytest.fixture
def thermal_study():
    dataset = dataset_of([[(CAR, 0), (FAR, 0)], [(CAR, 0)]])
    samples = samples_called("0_60_30_0_00001.jpg", "1_130_90_0_00002.jpg")
    samples = [
        replace(old, name=new.name, path=new.path)
        for old, new in zip(dataset.samples, samples, strict=True)
    ]
    old = [[[*CAR, 0.9, 1]], [[*CAR, 0.9, 0]]]
    new = [[[*CAR, 0.9, 0], [*FAR, 0.9, 0]], [[*CAR, 0.1, 0]]]
    return study_of(replace(dataset, samples=samples), old, new, threshold=0.5)


def test_each_image_has_its_errors_and_what_its_name_says(thermal_study):
    table = thermal_study.images.drop(columns=["image", "clip", "darkness"])
    assert table.to_dict("list") == {
        "density": [2, 1],
        "a_missed": [2, 0],
        "a_false": [1, 0],
        "a_errors": [3, 0],
        "b_missed": [0, 1],
        "b_false": [0, 0],
        "b_errors": [0, 1],
        "fixed": [2, 0],
        "broken": [0, 1],
        "gain": [3, -1],
        "night": ["no", "yes"],
        "altitude": [60, 130],
        "camera angle": [30, 90],
    }
    assert list(thermal_study.images_by_run["errors"]) == [3, 0, 0, 1]


def test_scores_by_attribute_and_images_without_a_value(thermal_study):
    study = thermal_study.sliced_by(r"(?P<gain>^0)_")
    assert list(study.images["gain"]) == [3, -1]
    assert study.images["gain (attribute)"][0] == 0
    summary = summarise(study)
    night = [row for row in summary["by_attribute"] if row["attribute"] == "night"]
    assert [(row["value"], row["AP50"]) for row in night if row["model"] == "old"] == [
        ("no", 0),
        ("yes", 100),
    ]
    assert summary["notes"] == ["Without a value for gain: 1 image, such as 1_130_90_0_00002.jpg."]

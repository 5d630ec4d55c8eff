"""Whatever labels are written in a format come back from it."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from studio.datasets.dataset import Dataset, Sample
from studio.datasets.labels import Label, Labels, Role
from studio.formats import dota
from studio.formats.classes import REGION_NAME
from studio.formats.fields import turned
from studio.formats.read_dataset import read_dataset
from studio.formats.writers import LABEL_WRITERS
from tests.helpers import blank

SIZE = (200, 100)
letters = st.characters(
    categories=["L", "N"], include_characters=" ,;\"'=<&#:[-", max_codepoint=0x9FFF
)
class_names = st.text(letters, min_size=1, max_size=8).filter(
    lambda name: name == name.strip() and not REGION_NAME.fullmatch(name)
)
image_names = st.sampled_from(["a.jpg", "0.png", "=1+1.jpg", "航 拍.jpg", "50%25.jpg", "x.y.jpg"])


@st.composite
def labels(draw):
    left, top = (draw(st.integers(3000, 5000)) / 100 for _ in "xy")
    width, height = (draw(st.integers(1, 2000)) / 100 for _ in "xy")
    box = [left, top, left + width, top + height]
    shape = turned(box, draw(st.floats(0.1, 3))) if draw(st.booleans()) else Label(box)
    if draw(st.integers(0, 5)) == 5:
        return Label(box, role=Role.REGION)
    grades = st.integers(-1, 2)
    return shape._replace(
        class_id=draw(st.integers(0, 1)),
        role=draw(st.sampled_from([Role.OBJECT, Role.DIFFICULT])),
        occlusion=draw(grades),
        truncation=draw(grades),
        track_id=draw(st.integers(-1, 99)),
    )


@pytest.mark.parametrize("format", sorted(set(LABEL_WRITERS) - {"geojson"}))
@settings(max_examples=20)
@given(
    name=image_names,
    classes=st.lists(class_names, min_size=2, max_size=2, unique=True),
    rows=st.lists(labels(), max_size=4),
)
def test_all_that_a_format_holds_comes_back(format, name, classes, rows):
    writer = LABEL_WRITERS[format]
    classes = classes if "class names" in writer.HOLDS else ["car", "van"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        sample = Sample(name, blank(folder / writer.IMAGE_FOLDER / name, SIZE), Labels.of(rows))
        writer.write(Dataset("data", folder, "folder", classes, [sample]), folder)
        dataset = read_dataset(folder)
    [again] = dataset.samples
    assert (again.name, again.done, dataset.skipped) == (name, True, [])
    before = sample.labels[sample.labels.class_id >= 0]
    after = again.labels[again.labels.class_id >= 0]
    spell = dota.token if format == "dota" else str
    assert [dataset.classes[i] for i in after.class_id] == [
        spell(classes[i]) for i in before.class_id
    ]
    assert after.xyxy == pytest.approx(before.xyxy, abs=0.011)
    for feature, column in {
        "difficult flags": "role",
        "occlusion": "occlusion",
        "truncation": "truncation",
        "track ids": "track_id",
    }.items():
        if feature in writer.HOLDS:
            assert getattr(after, column).tolist() == getattr(before, column).tolist()
    if "oriented corners" in writer.HOLDS:
        oriented = before.corners[:, 0] >= 0
        assert after.corners[oriented] == pytest.approx(before.corners[oriented], abs=0.011)
    if "ignored regions" in writer.HOLDS:
        assert again.labels.regions == pytest.approx(sample.labels.regions, abs=0.011)

"""An image that is labelled only in its finished regions: training, scores and export."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from backends.card import Card
from backends.common.box_ops import xyxy_area
from backends.common.errors import NadirError
from studio import evaluate, open_dataset
from studio.annotation import editing
from studio.annotation.classes import name_class
from studio.datasets.dataset import Sample
from studio.datasets.finished import training_marks, without
from studio.datasets.labels import Label, Labels
from studio.datasets.revisions import Edit, to_rows
from studio.datasets.splits import finished_parts
from studio.formats import export
from studio.formats.export import export_dataset
from studio.media.raster import Raster
from studio.training import patches
from studio.training.image_cache import ImageCache
from studio.training.request import Request, make_plan
from studio.training.split import load_split
from studio.workflows.leaks import find_leaks
from tests.helpers import BlobDetector, painted

REGIONS = [[0, 0, 200, 150], [300, 200, 500, 400]]
INSIDE = [[20, 20, 50, 40], [180, 60, 210, 80], [350, 300, 380, 320]]
"""The second lies across its region's edge."""
LABELLED_OUTSIDE = [[400, 40, 430, 60]]
UNLABELLED = [[60, 300, 90, 320], [190, 110, 230, 130]]
"""The second reaches into a region, but its centre is outside."""
REJECTED = [[520, 40, 550, 60]]


@pytest.fixture
def dataset(tmp_path):
    (tmp_path / "pond").mkdir()
    pixels = painted((600, 400), INSIDE + LABELLED_OUTSIDE + UNLABELLED, [])
    Image.fromarray(pixels).save(tmp_path / "pond/a.png")
    key = name_class(open_dataset(tmp_path / "pond"), "red")
    rows = to_rows(Labels.of(Label(box, 0) for box in INSIDE + LABELLED_OUTSIDE), [key])
    negatives = [*REJECTED, [22, 22, 50, 44]]
    dismissed = [*negatives, UNLABELLED[0]]
    edit = Edit(rows, False, dismissed=dismissed, negatives=negatives, finished=REGIONS)
    editing.save(open_dataset(tmp_path / "pond"), "a.png", edit, 0)
    return open_dataset(tmp_path / "pond")


def test_rectangles_are_subtracted_exactly():
    pieces = without([(0, 0, 10, 10)], [(2, 2, 4, 4), (3, 3, 20, 5), (30, 30, 40, 40)])
    assert xyxy_area(np.array(pieces)).sum() == 100 - 4 - 14 + 1


def test_a_network_is_shown_only_the_regions_and_what_was_rejected(dataset):
    images = ImageCache(dataset.samples)
    assert [images[i].pixels.shape for i in range(len(images))] == [(150, 200, 3), (200, 200, 3)]
    assert images[0].xyxy.tolist() == [[20, 20, 50, 40], [180, 60, 200, 80]]
    assert BlobDetector().find(images[1].pixels.astype(int)).xyxy.tolist() == [[50, 100, 80, 120]]
    assert images[1].xyxy.tolist() == [[50, 100, 80, 120]]
    # A rejected box is no background if it lies on a label, or was for another model's class.
    assert [pixels.shape for pixels in images.rejected] == [(20, 30, 3)]


@pytest.mark.parametrize("done", [False, True])
def test_a_large_raster_is_read_by_windows(tmp_path, monkeypatch, done):
    Image.fromarray(painted((600, 400), INSIDE, [])).save(tmp_path / "a.tif")
    for module in ("studio.media.images", patches.__name__):
        monkeypatch.setattr(f"{module}.LARGE_PIXELS", 1000)
    monkeypatch.setattr(patches, "LONGEST_PATCH", 200)
    windows = []
    read = Raster.read
    monkeypatch.setattr(Raster, "read", lambda self, w: windows.append(w) or read(self, w))
    labels = Labels.of(Label(box, 0) for box in INSIDE)
    images = ImageCache([Sample("a.tif", tmp_path / "a.tif", labels, done=done, finished=REGIONS)])
    assert sum(len(images[i].xyxy) for i in range(len(images))) == 3
    assert len(windows) == (6 if done else 2) and max(w.width for w in windows) == 200


def test_only_the_regions_are_scored(dataset, blobs):
    study = evaluate(dataset.source, blobs)
    [result] = study.models
    assert result.matches.gt_counts.sum() == result.matches.active.sum() == 3
    assert result.metrics["AP50"] == pytest.approx(100)
    assert "Scored only in their finished regions: 1 image." in study.notes


def test_a_lone_image_trains_on_one_region_and_is_scored_on_the_other(dataset):
    split = load_split(make_plan(Request([str(dataset.source)], ["yolov5n-p2"], validation=0.5)))
    [training], [validation] = split.training, split.validation.samples
    assert sorted([*training.finished, *validation.finished]) == REGIONS

    card = Card("taught", ["red"], trained_on=training_marks(training))
    [unseen] = find_leaks(dataset.samples, [card]).unseen
    assert unseen.finished == validation.finished
    assert not find_leaks([training], [card]).unseen
    [rest] = find_leaks([replace(training, done=True)], [card]).unseen
    areas = xyxy_area(np.array([*rest.finished, *training.finished]))
    assert not rest.done and areas.sum() == 600 * 400


def test_regions_that_overlap_are_set_aside_together(dataset):
    bridge = [150, 100, 350, 250]
    apart = [500, 0, 600, 200]
    sample = replace(dataset.samples[0], finished=[*REGIONS, apart, bridge])
    assert [part.finished for part in finished_parts([sample])] == [[apart], [*REGIONS, bridge]]


def test_geojson_says_that_it_leaves_a_partly_labelled_image_out(dataset, tmp_path):
    with pytest.raises(NadirError, match=r"GeoJSON cannot say .* finished regions; mark it done"):
        export_dataset(dataset, "geojson", tmp_path / "out")
    [note] = export._unfinished(dataset, "geojson")
    assert note.startswith("Left out as partly labelled: 1 image. GeoJSON cannot")


def test_coco_keeps_the_regions_and_covers_the_rest_with_crowds(dataset, tmp_path):
    export_dataset(dataset, "coco", tmp_path / "out")
    rows = json.loads((tmp_path / "out/annotations.json").read_text())["annotations"]
    assert sum(row["area"] for row in rows if row["iscrowd"]) == 600 * 400 - 200 * 150 - 200 * 200
    [sample] = open_dataset(tmp_path / "out").samples
    assert not sample.done and sample.finished == REGIONS
    assert sample.labels.xyxy.tolist() == INSIDE + LABELLED_OUTSIDE


@pytest.mark.parametrize("format", ["yolo", "dota"])
def test_other_formats_get_each_region_as_an_image(dataset, tmp_path, format):
    result = export_dataset(dataset, format, tmp_path / "out")
    assert "Only the finished regions of 1 image are cut out." in result.losses
    first, second = open_dataset(tmp_path / "out").samples
    assert (first.size, len(first.labels), second.size) == ((200, 150), 2, (200, 200))
    assert second.labels.xyxy == pytest.approx(np.array([[50, 100, 80, 120]]), abs=0.01)

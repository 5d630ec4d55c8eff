"""Scoring oriented boxes."""

import json
from dataclasses import replace

import numpy as np
import pytest
import shapely

import studio
from backends.common import box_ops as ops
from backends.common.detections import CORNERS, detections_of
from backends.common.errors import NadirError
from studio.datasets.labels import NO_CORNERS, Role
from studio.datasets.predictions import Predictions
from studio.evaluation.assess import assess
from studio.evaluation.error_types import KINDS
from studio.evaluation.geometry import choose_geometry, has_oriented_labels
from studio.evaluation.protocols import PROTOCOLS
from tests.helpers import dataset_of


def boat(x, y, degrees, length=80, beam=8):
    box = ops.cxcywh_to_xyxy(np.array([x, y, length, beam], dtype=float))
    return ops.corners_turned(ops.xyxy_to_corners(box), np.radians(degrees))


def label(corners, class_id=0, role=Role.OBJECT, oriented=True):
    flat = corners.ravel() if oriented else NO_CORNERS
    return ops.corners_to_xyxy(corners), class_id, role, -1, -1, np.nan, flat


def run_of(*corners, name="run", oriented=True):
    hulls = ops.corners_to_xyxy(np.array(corners))
    found = detections_of([[*hull, 0.9 - i / 100, 0] for i, hull in enumerate(hulls)])
    if oriented:
        found.data[CORNERS] = np.array(corners)
    return Predictions(name, ["car", "van"], {"00000.jpg": found})


def scored(labels, *runs, protocol="coco", geometry=None):
    dataset = dataset_of([labels])
    return assess(dataset, dataset.samples, list(runs), PROTOCOLS[protocol], [], 0, geometry)


def test_task_1_equals_the_devkit(shared):
    reference = shared / "reference/dota-oriented"
    expected = json.loads((reference / "expected.json").read_text())
    result = studio.summarise(studio.evaluate(reference, reference / "results"))
    assert (result["protocol"], result["geometry"]) == ("dota", "oriented")
    found = {name: row["AP50"] for name, row in result["per_class"].items()}
    assert found == pytest.approx(expected["AP50_per_class"], abs=0.01)
    assert result["metrics"]["AP50"] == pytest.approx(expected["AP50"], abs=0.01)
    assert result["error_costs"]["wrong angle"] > 0

    hulls = studio.summarise(studio.evaluate(reference, reference / "results", geometry="hull"))
    assert hulls["geometry"] == "hull" and "wrong angle" not in hulls["error_costs"]
    assert hulls["metrics"]["AP50"] > expected["AP50"] + 1


def test_shared_areas_are_exact_for_any_four_points():
    # Random points give convex, dented and crossed outlines, and whole ones give shared edges.
    points = np.random.default_rng(0).integers(0, 7, (2, 3000, 4, 2)).astype(float)
    a, b = map(ops.corners_uncrossed, points)
    one, other = shapely.polygons(a), shapely.polygons(b)
    valid = shapely.is_valid(one) & shapely.is_valid(other)
    dented = shapely.area(shapely.convex_hull(other)) > shapely.area(other)
    assert valid.mean() > 0.6 and (valid & dented).sum() > 300
    exact = shapely.area(shapely.intersection(one[valid], other[valid]))
    assert ops.corners_shared_area(a[valid], b[valid]) == pytest.approx(exact, abs=1e-9)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_crossing_box_has_the_same_hull_but_is_no_hit(protocol):
    labels = [label(boat(100, 100, 45)), label(boat(300, 100, 30))]
    run = run_of(boat(300, 100, 30)[[0, 1, 3, 2]], boat(100, 100, -45))
    [oriented] = scored(labels, run, protocol=protocol)
    [hull] = scored(labels, run, protocol=protocol, geometry="hull")
    assert oriented.metrics["AP50"] == pytest.approx(50, abs=5)
    assert hull.metrics["AP50"] == pytest.approx(100)
    assert oriented.matches.title.endswith("oriented boxes")
    assert hull.matches.title.endswith("upright hulls")


def test_only_what_turning_repairs_is_a_wrong_angle():
    labels = [label(boat(x, 100, 45)) for x in (100, 300, 500, 700)]
    labels.append(label(boat(900, 100, 0, 40, 40)))
    boxes = [boat(100, 100, -45), boat(300, 100, 65), boat(503, 97, 45), boat(700, 100, 45)[::-1]]
    [result] = scored(labels, run_of(*boxes, boat(914, 100, 2, 40, 40)))
    kinds = [KINDS[kind] for kind in result.diagnosis.kind]
    assert kinds == ["wrong angle", "wrong angle", "localisation", "hit", "localisation"]
    assert list(result.gt_outcomes[0]) == ["mislocated"] * 3 + ["found", "mislocated"]
    assert result.costs["wrong angle"] > result.costs["background"] == 0


def test_size_is_that_of_the_box_and_not_of_its_hull():
    [result] = scored([label(boat(100, 100, 45))], run_of(boat(100, 100, 45)))
    assert (result.metrics["AP_small"], result.metrics["AP_medium"]) == (100, None)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_turned_region_excuses_only_what_lies_in_it(protocol):
    labels = [label(boat(700, 700, 10)), label(boat(200, 200, 45, 400, 40), -1, Role.REGION)]
    [result] = scored(labels, run_of(boat(200, 200, 45), boat(280, 120, 45)), protocol=protocol)
    assert [KINDS[kind] for kind in result.diagnosis.kind] == ["ignored", "background"]


def test_one_upright_run_puts_all_on_hulls_unless_overridden():
    labels = [label(boat(100, 100, 45))]
    runs = [run_of(boat(100, 100, 45)), run_of(boat(100, 100, 45), name="flat", oriented=False)]
    assert [each.metrics["AP"] for each in scored(labels, *runs)] == [100, 100]
    assert [each.metrics["AP"] for each in scored(labels, *runs, geometry="oriented")] == [100, 0]
    dataset = dataset_of([labels])
    assert "those of flat are upright" in choose_geometry(None, dataset, runs).notes[0]
    assert choose_geometry(None, dataset, [runs[0], replace(runs[1], by_image={})]).name != "hull"
    with pytest.raises(NadirError, match="choose oriented or hull"):
        choose_geometry("rotated", dataset, runs)


def test_unturned_labels_among_turned_ones_are_at_angle_0():
    labels = [label(boat(100, 100, 45)), label(boat(300, 100, 0), oriented=False)]
    [result] = scored(labels, run_of(boat(100, 100, 45), boat(300, 100, 0)))
    assert (result.matches.geometry, result.metrics["AP"]) == ("oriented", 100)


def test_a_stray_turn_or_unturned_corners_do_not_make_a_dataset_oriented():
    upright = [label(boat(100, 100, 0))] * 200
    turned = [label(boat(100, 100, 45))]
    assert not has_oriented_labels(dataset_of([upright, turned]))
    assert has_oriented_labels(dataset_of([upright, turned * 10]))


def test_labels_that_count_as_upright_get_a_note_with_the_rule():
    dataset = dataset_of([[label(boat(100, 100, 0))] * 200, [label(boat(100, 100, 45))]])
    runs = [run_of(boat(100, 100, 45))]
    name, [note] = choose_geometry(None, dataset, runs)
    assert name == "hull" and "Under 2%" in note and "--geometry" in note
    name, [note] = choose_geometry("oriented", dataset, runs)
    assert name == "oriented" and "The others are matched" in note

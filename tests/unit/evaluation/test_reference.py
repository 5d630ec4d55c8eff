"""Our protocols against the official tools' own results."""

import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import studio
from studio.datasets.labels import Role
from tests.helpers import dataset_of, nadir, study_of, with_blank_images, write


@pytest.mark.parametrize("case", ["visdrone-real", "visdrone-simulated"])
def test_visdrone_equals_the_toolkit(shared, tmp_path, case):
    reference = shared / "reference" / case
    result = nadir(
        "evaluate", with_blank_images(reference, tmp_path), reference / "results", "--json"
    ).json
    assert result["protocol"] == "visdrone"
    assert result["metrics"] == pytest.approx(
        json.loads((reference / "expected.json").read_text()), abs=0.01
    )


def test_dota_equals_the_devkit(shared):
    reference = shared / "reference/dota"
    result = nadir("evaluate", reference, reference / "results", "--json").json
    expected = json.loads((reference / "expected.json").read_text())["AP50_per_class"]
    assert result["protocol"] == "dota"
    assert {name: row["AP50"] for name, row in result["per_class"].items()} == pytest.approx(
        expected, abs=0.01
    )
    assert result["metrics"]["AP50"] == pytest.approx(np.mean(list(expected.values())), abs=0.01)


def by_pycocotools(study):
    """The same labels and boxes, with each ignored region as a crowd of every class."""
    truth, boxes = study.truth, study.models[0].matches.boxes
    annotations = []
    for image, label in zip(truth.image.tolist(), truth.labels, strict=True):
        left, top, right, bottom = label.xyxy
        classes = {Role.REGION: range(len(truth.classes)), Role.OTHER: []}.get(
            label.role, [label.class_id]
        )
        for class_id in classes:
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image,
                    "category_id": class_id,
                    "bbox": [left, top, right - left, bottom - top],
                    "area": (right - left) * (bottom - top),
                    "iscrowd": int(label.role != Role.OBJECT),
                }
            )
    labels = COCO()
    labels.dataset = {
        "info": {},
        "annotations": annotations,
        "images": [{"id": i} for i in range(len(truth.samples))],
        "categories": [{"id": i} for i in range(len(truth.classes))],
    }
    labels.createIndex()
    sides = boxes.xyxy[:, 2:] - boxes.xyxy[:, :2]
    rows = np.column_stack([boxes.image, boxes.xyxy[:, :2], sides, boxes.score, boxes.class_id])
    scorer = COCOeval(labels, labels.loadRes(rows), "bbox")
    scorer.params.maxDets = [1, 10, 100, 500]
    scorer.evaluate()
    scorer.accumulate()
    precision, recall = scorer.eval["precision"][..., -1], scorer.eval["recall"][:, :, 0]
    parts = {"AP": precision[..., 0], "AP50": precision[0, ..., 0], "AP75": precision[5, ..., 0]}
    parts |= {
        f"AP_{size}": precision[..., i] for i, size in enumerate(("small", "medium", "large"), 1)
    }
    parts |= {f"AR{cap}": recall[..., i] for i, cap in enumerate(scorer.params.maxDets)}
    return {name: 100 * v[v > -1].mean() if (v > -1).any() else None for name, v in parts.items()}


@pytest.mark.parametrize("case", ["visdrone-real", "visdrone-simulated"])
def test_coco_equals_pycocotools_on_the_reference_data(shared, tmp_path, case):
    reference = shared / "reference" / case
    study = studio.evaluate(
        with_blank_images(reference, tmp_path), reference / "results", protocol="coco"
    )
    assert study.models[0].metrics == pytest.approx(by_pycocotools(study), abs=0.01)


@pytest.mark.parametrize("seed", range(12))
def test_coco_equals_pycocotools_with_ties_crowds_and_empty_images(seed):
    random = np.random.default_rng(seed)

    def box():
        # A coarse grid makes equal IoUs, and IoUs right on a threshold, common.
        corner = random.integers(0, 8, 2) * 16
        return [*corner, *(corner + random.integers(1, 9, 2) * 16)]

    labels, found = [], []
    for image in range(10):
        roles = random.choice(
            [Role.OBJECT, Role.CROWD, Role.REGION],
            random.integers(25) * (image % 4 > 0),
            p=[0.85, 0.1, 0.05],
        )
        rows = [(box(), -1 if role == Role.REGION else random.integers(3), role) for role in roles]
        near = [
            [*(np.array(b) + random.integers(0, 2, 4) * [-8, -8, 8, 8]), max(c, 0)]
            for b, c, _ in rows * 2
        ]
        guesses = near + [
            [*box(), random.integers(3)] for _ in range(1700 if (seed, image) == (0, 1) else 10)
        ]
        labels.append(rows)
        found.append(
            [[*g[:4], random.integers(1, 8) / 8, g[4]] for g in guesses] if image % 5 else []
        )
    study = study_of(dataset_of(labels, "abcd"), found)
    assert study.models[0].metrics == pytest.approx(by_pycocotools(study), abs=0.01)


@pytest.mark.parametrize("protocol", ["visdrone", "dota", "coco"])
def test_labels_score_100_against_themselves_with_400_objects(protocol):
    rows = [
        ([x, y, x + 12, y + 9], (x + y) // 40 % 2)
        for x in range(0, 800, 40)
        for y in range(0, 800, 40)
    ]
    study = study_of(dataset_of([rows]), [[[*box, 1.0, c] for box, c in rows]], protocol=protocol)
    assert study.models[0].metrics["AP"] == pytest.approx(100)


@pytest.mark.parametrize("protocol", ["visdrone", "dota", "coco"])
def test_the_order_of_rows_in_files_changes_no_score(shared, tmp_path, protocol):
    reference, random = shared / "reference/visdrone-real", np.random.default_rng(0)
    data = with_blank_images(reference, tmp_path / "data")
    before = studio.evaluate(data, reference / "results", protocol=protocol).models[0].metrics
    for source, target in (
        (reference / "results", tmp_path / "results"),
        (reference / "annotations", data / "annotations"),
    ):
        for file in random.permutation(sorted(source.iterdir())):
            write(target / file.name, "\n".join(random.permutation(file.read_text().splitlines())))
    after = studio.evaluate(data, tmp_path / "results", protocol=protocol).models[0].metrics
    assert after == pytest.approx(before, abs=0.01)

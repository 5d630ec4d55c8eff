"""A run's counts against the labels."""

from studio.datasets.labels import Role
from studio.evaluation.summary import score_tables, summarise
from tests.helpers import dataset_of, study_of

HERE = [0, 0, 20, 20]
THERE = [100, 100, 120, 120]


def test_objects_count_once_and_not_in_ignored_regions_and_images_do_not_cancel_out():
    dataset = dataset_of(
        [[(HERE, 0), ([500, 500, 700, 700], -1, Role.REGION)], [(HERE, 0), (THERE, 0)]]
    )
    first = [[*HERE, 0.9, 0], [*HERE, 0.8, 1], [*THERE, 0.7, 1], [550, 550, 570, 570, 0.9, 0]]
    study = study_of(dataset, [first, [[*HERE, 0.9, 0], [*THERE, 0.2, 0]]], threshold=0.5)
    assert summarise(study)["count_error"] == {
        "counted": 3,
        "labelled": 3,
        "bias": 0,
        "MAE": 1,
        "per_class": {
            "car": {"counted": 2, "labelled": 3, "bias": -33.3333, "MAE": 0.5},
            "van": {"counted": 1, "labelled": 0, "bias": None, "MAE": 0.5},
        },
    }
    assert score_tables(study)["counts"]["counted"].tolist() == [2, 1]
    assert "counts 3 objects where the labels have 3 (+0.0%)" in study.count_sentences[0]

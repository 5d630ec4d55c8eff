"""A drone's own photos, with default settings."""

import studio
from tests.helpers import read_csv


def test_each_car_is_counted_once(shared, tmp_path):
    result = studio.detect(shared / "data/dji", "bpim-resnet18", tmp_path)
    assert {chosen.source for chosen in result.predictions.scales.values()} == {"resolution"}
    cars = [row["image"] for row in read_csv(tmp_path / "detections.csv") if row["class"] == "car"]
    assert [cars.count(f"DJI_00{n}.JPG") for n in (22, 27, 31, 33)] == [0, 3, 3, 3]

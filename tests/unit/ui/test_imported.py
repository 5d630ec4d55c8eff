"""The page keeps imported predictions between images, and never shows stale ones."""

from studio import open_dataset
from studio.ui.imported import imported_predictions
from tests.helpers import blank, write


def test_predictions_are_read_again_only_when_they_or_the_dataset_change(tmp_path):
    data, results = tmp_path / "data", tmp_path / "results"

    def add_image(stem):
        blank(data / f"images/{stem}.jpg")
        write(data / f"annotations/{stem}.txt", "10,10,20,20,1,4,0,0\n")

    def read():
        return imported_predictions(results, open_dataset(data), "")

    add_image("a")
    for stem in "ab":
        write(results / f"{stem}.txt", "10,10,20,20,0.5,4,-1,-1\n")
    first = read()
    assert read() is first and list(first.by_image) == ["a.jpg"]

    write(results / "a.txt", "10,10,20,20,0.75,4,-1,-1\n")
    assert read().by_image["a.jpg"].confidence.tolist() == [0.75]

    add_image("b")
    assert list(read().by_image) == ["a.jpg", "b.jpg"]

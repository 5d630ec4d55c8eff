"""The counts by area that detection gives when it is given areas."""

from collections.abc import Collection
from pathlib import Path

from backends.common.errors import NadirError
from studio.counting.areas import Areas, read_areas
from studio.counting.by_area import AreaCount, AreaCounter
from studio.counting.files import FILES, write_area_counts
from studio.datasets.dataset import Dataset
from studio.datasets.predictions import Predictions


class AreaResults:
    files = FILES

    def __init__(self, areas: str | Path | Areas, dataset: Dataset):
        """Read the areas and lay them over the images, so that a mistake costs no detection."""
        if not dataset.samples:
            raise NadirError("Areas are counted in images; for a video, count across a line.")
        self.inputs = [] if isinstance(areas, Areas) else [Path(areas).expanduser()]
        self.areas = areas if isinstance(areas, Areas) else read_areas(self.inputs[0])
        self.images = {sample.name: sample.path for sample in dataset.samples}
        self.counter = AreaCounter(self.areas, self.images)
        self.notes = self.counter.notes

    def write(
        self, objects: Predictions, left_out: Collection[str], threshold: float, folder: Path
    ) -> list[AreaCount]:
        if objects.failed:
            # The ground of an image that failed was not seen.
            detected = {name: self.images[name] for name in objects.by_image}
            try:
                self.counter = AreaCounter(self.areas, detected)
            except NadirError:
                self.notes = ["No area is counted, since the images under them were skipped."]
                return []
            self.notes = self.counter.notes
        classes = [name for name in objects.classes if name not in left_out]
        results = self.counter.count(objects, classes)
        write_area_counts(results, classes, threshold, self.counter.pixels_of, folder)
        return results

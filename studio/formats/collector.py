"""Finding the image that another tool's prediction belongs to."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

from backends.common.errors import NadirError
from studio.datasets.dataset import Sample

Row = Sequence[float]
"""x1, y1, x2, y2, score, class index."""


class Collector:
    """Gathers rows under whatever another tool calls an image: an id, a name or a stem."""

    def __init__(self, samples: list[Sample]):
        self.rows: dict[str, list[Row]] = defaultdict(list)
        self.strangers: set[str] = set()
        # From the most specific way to name an image to the least.
        self._indexes: list[dict[str, list[Sample]]] = [defaultdict(list) for _ in range(4)]
        for sample in samples:
            name = PurePosixPath(sample.name)
            keys = (str(name), str(name.with_suffix("")), name.name, name.stem)
            for index, key in zip(self._indexes, keys, strict=True):
                index[key].append(sample)
        self._by_id: dict[str | None, list[Sample]] = defaultdict(list)
        for sample in samples:
            stem = sample.path.stem
            # Ultralytics turns the stem 000139 into the id 139.
            self._by_id[sample.source_id or (stem.isdecimal() and str(int(stem))) or None].append(
                sample
            )

    def find(self, key: str, is_id: bool = False) -> Sample | None:
        tail = key.rpartition("/")[2]
        tries = (index.get(each) for each in (key, tail) for index in self._indexes)
        found = (is_id and self._by_id.get(key)) or next(filter(None, tries), None)
        if not found:
            self.strangers.add(key)
            return None
        if len(found) > 1:
            raise NadirError(
                f"The predictions for {key} could belong to {found[0].name} or {found[1].name}; "
                "name them with the image's folder and extension."
            )
        return found[0]

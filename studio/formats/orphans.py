"""Label files that have no image: left over from a deleted one, or misnamed."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from studio.datasets.dataset import Sample
from studio.formats.listing import Listing
from studio.formats.names import Key, fold, folders_key

WORD = re.compile(r"[^\W\d_]+|\d+")


class Unlabelled:
    """The images without a label file, which must not count as background if theirs is misnamed."""

    def __init__(self, listing: Listing, samples: list[Sample], labelled: list[Sample]):
        self._listing = listing
        self._by_name: dict[Key, Sample] = {}
        self._by_part: dict[Key, Sample] = {}
        self._by_folder: dict[Key, list[Sample]] = defaultdict(list)
        for sample in samples:
            words = _words(sample.path.stem)
            self._by_name.setdefault(words, sample)
            self._by_part |= dict.fromkeys(_parts(words), sample)
            self._by_folder[self._folder(sample.path)].append(sample)
        for sample in labelled:
            self._by_folder.pop(self._folder(sample.path), None)

    def likely_image(self, orphan: Path) -> Sample | None:
        """Return an image with a like name, or else one of a folder in which nothing pairs."""
        words = _words(orphan.stem)
        within = (self._by_name[part] for part in _parts(words) if part in self._by_name)
        beside = iter(self._by_folder.get(self._folder(orphan), ()))
        return self._by_part.get(words) or next(within, None) or next(beside, None)

    def _folder(self, file: Path) -> Key:
        return folders_key(self._listing.folders(file))


def _words(stem: str) -> Key:
    """Split a name so that `IMG_007` and `img 7` are the same."""
    return tuple(word.lstrip("0") or "0" for word in WORD.findall(fold(stem)))


def _parts(words: Key) -> Iterator[Key]:
    """Yield a name's starts and ends, since tools add a prefix or a suffix to it."""
    for count in range(1, len(words) + 1):
        yield words[:count]
        yield words[-count:]

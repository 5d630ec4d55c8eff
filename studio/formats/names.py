"""Finding the image that a path from another tool or machine stands for."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from urllib.parse import unquote

from studio.datasets.dataset import Sample
from studio.media.images import IMAGE_SUFFIXES

ROLE_FOLDER = re.compile(r"images?|jpegimages|annotations?|labels?|labeltxt.*", re.IGNORECASE)
"""A folder that says what its files are, and so is no part of an image's name."""
SPLIT_NAME = re.compile(
    r"(?:^|[-_.])(train|val|test)(?:ing|id|idation)?\d*(?:-dev|-challenge|_data)?$", re.IGNORECASE
)
WORD_GAP = re.compile(r"[-_ ]")
SPELLINGS = {"valid": "val", "validation": "val", "training": "train", "testing": "test"}
OUTER_FOLDERS = 2
"""How many folders above a dataset help to tell whether a path means one of its images."""

Key = tuple[str, ...]


def fold(text: str) -> str:
    """Return a name without its letter case, Unicode form or percent-encoding."""
    return unicodedata.normalize("NFC", unquote(text)).casefold()


@lru_cache(maxsize=100_000)
def folder_key(folder: str) -> str:
    """Return what tells a folder from others: `Valid_labels` is `val`, and `images` is nothing."""
    if ROLE_FOLDER.fullmatch(folder) or folder in (".", ".."):
        return ""
    words = (word for word in WORD_GAP.split(fold(folder)) if not ROLE_FOLDER.fullmatch(word))
    return "-".join(SPELLINGS.get(word, word) for word in words)


def folders_key(folders: Iterable[str]) -> Key:
    return tuple(filter(None, map(folder_key, folders)))


def parts_of(path: str) -> list[str]:
    """Split a path of any system, or an address, into its folders and its name."""
    return [part for part in path.strip().replace("\\", "/").split("/") if part not in ("", ".")]


def stem_of(name: str) -> str:
    return name.rpartition(".")[0] or name


def without_image_suffix(name: str) -> str:
    """Return `a` for `a.jpg`, and for `a.jpg.png` too, whose label may be called either."""
    stem, _, suffix = name.rpartition(".")
    is_image = stem and f".{suffix.lower()}" in IMAGE_SUFFIXES
    return without_image_suffix(stem) if is_image else name


def split_of(folder: str) -> str:
    """Return the split that a folder is called after, if any."""
    found = SPLIT_NAME.search(folder)
    return found[1].lower() if found else ""


def split_in(name: str) -> str:
    """Return the split that one of a name's folders is called after, if any."""
    return next(filter(None, map(split_of, name.split("/")[:-1])), "")


def narrowed(found: list[Sample], *tests: Callable[[Sample], bool]) -> list[Sample]:
    """Apply each test in turn, unless one image is left or none would pass."""
    for test in tests:
        if len(found) > 1:
            found = list(filter(test, found)) or found
    return found


class ImageIndex:
    """Looks images up by the longest tail that a path shares with theirs."""

    def __init__(self, samples: Sequence[Sample]):
        self._by_tail: dict[Key, list[Sample]] = defaultdict(list)
        self._folders: set[str] = set()
        for sample in samples:
            own = folders_key(sample.name.split("/")[:-1])
            self._folders.update(own)
            key = _key(sample.path.parts)[-len(own) - 1 - OUTER_FOLDERS :]
            for start in range(len(key)):
                self._by_tail[key[start:]].append(sample)

    def count(self, stated: str) -> int:
        """Return how many images have a path's stem, in whatever folder."""
        parts = parts_of(stated)
        return len(self._by_tail.get(_key(parts[-1:]), ())) if parts else 0

    def find(self, stated: str, strict: bool = True) -> list[Sample]:
        """Return the images that a path fits best.

        Where `strict`, `train/a.jpg` does not fit `val/a.jpg`, even if that is the only `a.jpg`.
        """
        return self.match(stated, strict)[0]

    def match(self, stated: str, strict: bool = True) -> tuple[list[Sample], int]:
        """Return the images that a path fits best, and how many of its parts they share."""
        parts = parts_of(stated)
        key = _key(parts) if parts else ()
        start = next((i for i in range(len(key)) if key[i:] in self._by_tail), None)
        if start is None:
            return [], 0
        found = self._by_tail[key[start:]]
        if strict and start:
            shared = len(key) - start
            found = [s for s in found if not self._contradicts(key[start - 1], s, shared)]
        tail = "/" + "/".join(parts[-2:])
        found = narrowed(
            found,
            lambda sample: sample.path.as_posix().endswith(tail),
            lambda sample: parts[-1] in (sample.path.name, sample.path.stem),
            lambda sample: fold(sample.path.name) == fold(parts[-1]),
        )
        return found, len(key) - start

    def _contradicts(self, folder: str, sample: Sample, shared: int) -> bool:
        """Whether the first folder in which a path differs from an image's rules the image out."""
        own = _key(sample.path.parts)
        if folder in own[-shared - 1 - OUTER_FOLDERS :]:
            return False
        if split := split_of(folder):
            place = split_of(own[-shared - 1]) if len(own) > shared else ""
            return (sample.split or place) not in ("", split)
        return folder in self._folders


def _key(parts: Sequence[str]) -> Key:
    return (*folders_key(parts[:-1]), without_image_suffix(fold(parts[-1])))

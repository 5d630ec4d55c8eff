"""The hashes and sizes of a dataset's files, each worked out once and only when it is asked for."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from backends.common.files import content_hash
from studio.media.images import image_size

LINE = re.compile(r"^((?:hash|size) \S+) (\S+) ;$", re.MULTILINE)
"""The closing mark tells a whole line from one that a kill cut short."""


class Stamp(NamedTuple):
    """One version of a file. Tools can restore `modified`, but not `changed`."""

    bytes: int = 0
    modified: int = 0
    inode: int = 0
    changed: int = 0

    @classmethod
    def of(cls, path: Path | str) -> "Stamp":
        """Give the file's stamp, or `MISSING`."""
        try:
            status = os.stat(path)  # noqa: PTH116
        except OSError:
            return MISSING
        return cls(status.st_size, status.st_mtime_ns, status.st_ino, status.st_ctime_ns)


MISSING = Stamp()


@dataclass(frozen=True)
class FileFacts:
    log: Path | None = None
    """The file that facts are appended to. Without one they are not remembered."""

    def content_hash(self, path: Path) -> str:
        return self._fact("hash", path, content_hash)

    def size(self, path: Path) -> tuple[int, int]:
        width, height = self._fact("size", path, _size_as_text).split("x")
        return int(width), int(height)

    def known_hash(self, path: Path, stamp: Stamp) -> str:
        """Give the hash that a file had at a stamp, or "" if nobody asked for it then."""
        return _read(self.log).get(_key("hash", path, stamp), "") if self.log else ""

    def _fact(self, kind: str, path: Path, work_out: Callable[[Path], str]) -> str:
        if self.log is None or (stamp := Stamp.of(path)) == MISSING:
            return work_out(path)
        known = _read(self.log)
        key = _key(kind, path, stamp)
        if key not in known:
            known[key] = work_out(path)
            # A fact that cannot be kept is only worked out again.
            with suppress(OSError), self.log.open("a", encoding="ascii") as log:
                log.write(f"{key} {known[key]} ;\n")
        return known[key]


def _key(kind: str, path: Path, stamp: Stamp) -> str:
    # Some network drives give every file the inode 0, which would make equal stamps likely.
    identity = stamp.inode or os.fsencode(path).hex()
    return f"{kind} {identity}-{stamp.bytes}-{stamp.modified}-{stamp.changed}"


def _size_as_text(path: Path) -> str:
    return "{}x{}".format(*image_size(path))


@lru_cache(maxsize=16)
def _read(log: Path) -> dict[str, str]:
    try:
        return dict(LINE.findall(log.read_text(encoding="latin-1")))
    except OSError:
        return {}

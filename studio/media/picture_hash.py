"""A perceptual hash, which barely changes when an image is resized or encoded again."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from studio.media.picture import open_picture
from studio.media.window import Window

SIDE = 64
TERMS = 16
COPY_BITS = 6
"""Hashes that differ in at most this many of their 256 bits are of one picture."""
NEAR_BITS = 20
"""And up to here, of neighbouring frames."""
PART_BITS = 23
PARTS = NEAR_BITS // 2 + 1
"""Near hashes differ by at most one bit in at least one of this many parts."""


class Twin(NamedTuple):
    position: int
    bits: int

    @property
    def is_copy(self) -> bool:
        return self.bits <= COPY_BITS


def picture_hash(path: Path) -> str:
    """Return 64 hex digits, or none for an image too flat to be told from others."""
    import cv2

    picture = open_picture(path)
    pixels = picture.read(Window.whole(picture.size, 2048))
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    small = np.asarray(cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA))
    terms = np.asarray(cv2.dct(small))[:TERMS, :TERMS]
    is_blank = np.mean(np.abs(small - np.median(small)) > 2) < 0.2
    # In a gradient most terms are near zero, so rounding would decide their bits.
    is_smooth = np.median(np.abs(terms)) < 1
    return "" if is_blank or is_smooth else np.packbits(terms > np.median(terms)).tobytes().hex()


class HashIndex:
    """Finds near hashes by their parts, without comparing every pair."""

    def __init__(self, hashes: Sequence[str]):
        self.positions = np.flatnonzero([bool(each) for each in hashes])
        self.packed = _packed("".join(hashes))
        keys = _keys(self.packed).ravel()
        order = np.argsort(keys)
        self.keys = keys[order]
        self.rows = order // PARTS

    def nearest(self, wanted: str) -> Twin | None:
        """Find the nearest hash within `NEAR_BITS`. An empty hash is near to nothing."""
        rows, bits = self._candidates(wanted)
        if not len(rows):
            return None
        twin = Twin(int(self.positions[rows[bits.argmin()]]), int(bits.min()))
        return twin if twin.bits <= NEAR_BITS else None

    def count_copies(self, wanted: str) -> int:
        """Count the hashes within `COPY_BITS`."""
        _, bits = self._candidates(wanted)
        return int(np.sum(bits <= COPY_BITS))

    def _candidates(self, wanted: str) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Give the rows that may be near, and the number of bits in which each differs."""
        packed = _packed(wanted)
        flips = np.append(0, 1 << np.arange(PART_BITS))
        probes = (_keys(packed)[..., None] ^ flips).ravel()
        starts = np.searchsorted(self.keys, probes)
        ends = np.searchsorted(self.keys, probes, side="right")
        found = [self.rows[starts[i] : ends[i]] for i in np.flatnonzero(ends > starts)]
        if not found:
            return np.zeros(0, np.intp), np.zeros(0, np.intp)
        rows = np.unique(np.concatenate(found))
        return rows, np.bitwise_count(self.packed[rows] ^ packed).sum(axis=1, dtype=np.intp)


def _packed(digits: str) -> NDArray[np.uint8]:
    return np.frombuffer(bytes.fromhex(digits), np.uint8).reshape(-1, TERMS**2 // 8)


def _keys(packed: NDArray[np.uint8]) -> NDArray[np.int64]:
    """Give each part of each hash as a number, which also says which part it is."""
    bits = np.unpackbits(packed, axis=1, count=PARTS * PART_BITS).reshape(-1, PARTS, PART_BITS)
    return bits @ (1 << np.arange(PART_BITS)) + (np.arange(PARTS) << PART_BITS)

"""A part of an image."""

from typing import NamedTuple


class Window(NamedTuple):
    """A region of an image, and the size at which it is read."""

    left: int
    top: int
    right: int
    bottom: int
    width: int
    height: int

    @property
    def zoom(self) -> tuple[float, float]:
        return self.width / (self.right - self.left), self.height / (self.bottom - self.top)

    @classmethod
    def scaled(cls, left: int, top: int, right: int, bottom: int, scale: float) -> "Window":
        width, height = (max(1, round(side * scale)) for side in (right - left, bottom - top))
        return cls(left, top, right, bottom, width, height)

    @classmethod
    def whole(cls, size: tuple[int, int], longest: int) -> "Window":
        """Cover all of an image, shrunk until its longer side fits."""
        return cls.scaled(0, 0, *size, min(1.0, longest / max(size)))

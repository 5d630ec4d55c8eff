"""Detections in the order in which precision and recall are read off: by class and score."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from studio.evaluation.columns import Boxes, Flags, Floats, Ints, falling
from studio.evaluation.kernels import split_by_class


@dataclass(frozen=True)
class Ranking:
    """Most detections are near no label, and so have the same outcome at every threshold.

    The others are contenders.
    """

    boxes: Boxes
    active: Flags
    classes: int
    contender_rows: Ints
    """In any order, with repeats."""

    @cached_property
    def by_class(self) -> list[Ints]:
        """Each class's active detections by falling score, ties in image order."""
        members = split_by_class(np.flatnonzero(self.active), self.boxes.class_id, self.classes)
        return [rows[falling(self.boxes.score[rows])] for rows in members]

    @cached_property
    def scores(self) -> list[Floats]:
        """Each class's scores in rising order, which is `by_class` backwards."""
        return [self.boxes.score[rows[::-1]] for rows in self.by_class]

    @cached_property
    def is_contender(self) -> Flags:
        flags = np.zeros(len(self.boxes), dtype=bool)
        flags[self.contender_rows] = True
        return flags

    @cached_property
    def contender_places(self) -> list[Ints]:
        """Where the contenders are in each class's order."""
        return [np.flatnonzero(self.is_contender[rows]) for rows in self.by_class]

    @cached_property
    def contenders(self) -> Ints:
        """Their rows, one class after the other."""
        parts = (rows[own] for rows, own in zip(self.by_class, self.contender_places, strict=True))
        return np.concatenate([np.empty(0, np.int64), *parts])

    @cached_property
    def column(self) -> Ints:
        """Each contender's place in `contenders`, by its row."""
        column = np.empty(len(self.boxes), np.int64)
        column[self.contenders] = np.arange(len(self.contenders))
        return column

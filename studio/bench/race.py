"""Timing several ways to do one job."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

from studio.common.progress import Progress

Row = dict[str, Any]
LONG_SECONDS = 25
"""A contender that has taken this long is not run again."""


@dataclass(frozen=True)
class Setup:
    dataset: str
    model: str
    video: Path | None
    repeats: int
    scratch: Path
    progress: Progress


def seconds_of(work: Callable[[], object]) -> float:
    start = perf_counter()
    work()
    return perf_counter() - start


def race(setup: Setup, contenders: Mapping[str, Callable[[], object]], items: int = 1) -> list[Row]:
    """They take turns, so that a change in load hits all alike. Warm them up first."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for repeat in range(setup.repeats):
        for name, run in contenders.items():
            if sum(times[name]) * items > 1000 * LONG_SECONDS:
                continue
            setup.progress(f"Timing {name}", repeat, setup.repeats)
            times[name].append(1000 * seconds_of(run) / items)
    return rows_of(times)


def rows_of(milliseconds: Mapping[str, list[float]]) -> list[Row]:
    first = median(next(iter(milliseconds.values())))
    return [
        {
            "what": name,
            "median ms": median(own),
            "fastest": min(own),
            "slowest": max(own),
            "time against the first": median(own) / first,
        }
        for name, own in milliseconds.items()
    ]

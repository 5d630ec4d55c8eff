"""Bounding the things that a long-running studio keeps in memory."""

from typing import Any


def keep_newest(kept: dict[Any, Any], count: int) -> None:
    """Drop all but the entries that were inserted last."""
    for stale in list(kept)[:-count]:
        kept.pop(stale, None)

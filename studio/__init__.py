"""Nadir, a studio for small-object detection. The names below are its Python interface."""

from importlib import import_module
from typing import Any

_HOMES = {
    "detect": "studio.workflows.detection",
    "evaluate": "studio.workflows.scoring",
    "compare": "studio.workflows.scoring",
    "table": "studio.workflows.leaderboard",
    "summarise": "studio.evaluation.summary",
    "write_report": "studio.reports.report",
    "write_tables": "studio.reports.report",
    "write_latex": "studio.reports.latex",
    "write_csv": "studio.reports.leaderboard",
    "open_dataset": "studio.workspace.datasets",
    "export_dataset": "studio.formats.export",
    "find_similar": "studio.assist.similar",
    "box_at": "studio.assist.click",
    "Run": "studio.workspace.runs",
    "NadirError": "backends.common.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    """Imported on first use, since each brings libraries that take seconds to load."""
    if name not in _HOMES:
        raise AttributeError(f"module 'studio' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)

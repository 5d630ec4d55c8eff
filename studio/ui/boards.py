"""The table of many runs that an address names, kept so that a click need not score it again."""

from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple

from cachetools import LRUCache

from backends.common.errors import NadirError
from backends.common.files import fingerprint
from studio.common.progress import Progress
from studio.datasets.dataset import Sample
from studio.media.files import visible_files
from studio.ui.choice import Choice, run_of
from studio.ui.studies import options_of
from studio.workspace.runs import Run, all_runs

if TYPE_CHECKING:
    from studio.evaluation.leaderboard import Leaderboard

KEPT = 2


class Table(NamedTuple):
    board: "Leaderboard"
    run_ids: dict[str, str]
    """By the name that each run has in the board."""
    samples: list[Sample]
    """The dataset's own list, which is replaced whenever its files or labels change."""


_tables: LRUCache[Any, Table] = LRUCache(KEPT)
_keeping = Lock()


def listed_ids(choice: Choice) -> list[str]:
    """List the table's runs, with the baseline's first."""
    return list(dict.fromkeys(filter(None, choice.options.get("runs", "").split(","))))


def listed_runs(choice: Choice) -> list[Run]:
    """Find the table's runs. Each is given a group, so that no row is formed unconfirmed."""
    known = {key for run in all_runs() for key in (run.id, run.name)}
    if not known.issuperset(listed_ids(choice)):
        raise NadirError("A run of this table is no longer in the library; change the rows.")
    return [replace(run, group=run.group or run.name) for run in map(run_of, listed_ids(choice))]


def table_of(choice: Choice, progress: Progress) -> Table:
    from studio.workflows.leaderboard import tabulate

    dataset = choice.open_dataset()
    runs = listed_runs(choice)
    options = options_of(choice)
    versions = tuple((run, _version(run)) for run in runs)
    key = (dataset.name, dataset.revision, tuple(dataset.classes), options, versions)
    with _keeping:
        table = _tables.get(key)
    if table and table.samples is dataset.samples:
        return table
    board = tabulate(dataset, runs, options, progress)
    run_ids = {model.name: run.id for model, run in zip(board.study.models, runs, strict=True)}
    table = Table(board, run_ids, dataset.samples)
    with _keeping:
        _tables[key] = table
    return table


def _version(run: Run) -> object:
    """Give what changes when a run's boxes would."""
    if run.is_model:
        return run.key
    path = Path(run.source)
    return fingerprint(visible_files(path) if path.is_dir() else [path])

"""From a dataset and many runs to a paper's table."""

import glob
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from backends.common.errors import NadirError
from studio.common.progress import Progress, quietly
from studio.datasets.dataset import Dataset
from studio.evaluation.leaderboard import Leaderboard, Row, rank_rows
from studio.inference.costs import costs_of
from studio.workflows.scoring import Options, Spec, runs_of, score
from studio.workspace.datasets import open_dataset
from studio.workspace.names import suggest_groups
from studio.workspace.run_folders import runs_within
from studio.workspace.runs import Run, find_run, named_apart


def table(
    dataset: str | Path, *runs: Spec, group_seeds: bool = False, costs: bool = True, **options: Any
) -> Leaderboard:
    """Score many runs as one table, whose first row is the baseline.

    A run is `SPEC` or `NAME=SPEC`, and runs that share a name are seeds of one row.
    See `tabulate` and `Options` for the keywords.
    """
    chosen = Options(**options)
    return tabulate(open_dataset(dataset), runs, chosen, group_seeds=group_seeds, costs=costs)


def tabulate(
    dataset: Dataset,
    specs: Sequence[Spec],
    options: Options,
    progress: Progress = quietly,
    *,
    group_seeds: bool = False,
    costs: bool = True,
) -> Leaderboard:
    """Score runs, and make a row of each `group` and of each run without one.

    `group_seeds` also groups runs whose names differ only in a seed. `costs` measures the first
    model of each row.
    """
    if not specs:
        raise NadirError("A table needs runs; give the baseline first, and then the others.")
    runs = parse_runs(specs)
    suggested = _suggested(runs)
    if group_seeds:
        runs = [replace(run, group=run.group or suggested.get(run.name, "")) for run in runs]
    runs = runs_of(runs, options)
    _refuse_repeats(runs)
    study = score(dataset, runs, replace(options, classes=None, classes_of={}), progress)
    if suggested and not group_seeds:
        advice = (
            f"Some runs look like seeds of {', '.join(dict.fromkeys(suggested.values()))}, but are "
            "rows of their own; group them with --group-seeds, or as NAME=RUN."
        )
        study = replace(study, notes=[advice, *study.notes])
    progress("Comparing the rows", 0, 0)
    board = rank_rows(study, [run.group or run.name for run in runs])
    by_name = {model.name: run for model, run in zip(study.models, runs, strict=True)}
    rows = [_costed(row, by_name[row.runs[0].name], costs, progress) for row in board.rows]
    return replace(board, rows=rows)


def parse_runs(specs: Sequence[Spec]) -> list[Run]:
    """Find the runs of each `SPEC` or `NAME=SPEC`, with the name as their group.

    A folder of runs stands for those of them that were not given before it.
    """
    runs: list[Run] = []
    for run in (run for spec in specs for run in _parsed(spec)):
        runs += _spread_out(run, runs)
    return named_apart(runs)


def _spread_out(run: Run, earlier: list[Run]) -> list[Run]:
    path = Path(run.source).expanduser()
    if run.id or run.is_model or not path.is_dir() or not (inner := runs_within(path)):
        return [run]
    given = [Path(each.source).expanduser().resolve() for each in earlier]
    new = [each for each in inner if not any(map(each.resolve().is_relative_to, given))]
    return [replace(find_run(str(each)), group=run.group) for each in new]


def _parsed(spec: Spec) -> list[Run]:
    """Find the runs of `SPEC` or `NAME=SPEC`, where a name and a path may both hold a `=`."""
    if isinstance(spec, Run):
        return [spec]
    text = str(spec)
    cuts = [i for i, letter in enumerate(text) if letter == "=" and isinstance(spec, str)]
    readings = [("", text), *((text[:i].strip(), text[i + 1 :]) for i in cuts)]
    for group, source in readings:
        if runs := _existing(source):
            return [replace(run, group=group or run.group) for run in runs]
    # This is a name on the Hugging Face hub, or a mistake that scoring will name.
    group, source = readings[1 if cuts else 0]
    if not source:
        raise NadirError(f"“{text}” names no run; write a row's seed as NAME=RUN.")
    return [replace(find_run(source), group=group)]


def _existing(source: str) -> list[Run]:
    """Find the run of a name or path, or those of a pattern, which no shell expands after a `=`."""
    if not source:
        return []
    path = Path(source).expanduser()
    run = find_run(source)
    if run.id or path.exists():
        return [run]
    return [find_run(match) for match in sorted(glob.glob(str(path)))]  # noqa: PTH207


def _suggested(runs: list[Run]) -> dict[str, str]:
    """Suggest a group for each run that has none, and whose name looks like a seed's."""
    groups = suggest_groups([run.name for run in runs if not run.group])
    return {name: group for group, names in groups.items() if len(names) > 1 for name in names}


def _refuse_repeats(runs: list[Run]) -> None:
    """Refuse a run that is twice in one row, where it would pass for seeds that agree."""
    places = [(run.group or run.name, run.key) for run in runs]
    uses = Counter(places)
    for run, place in zip(runs, places, strict=True):
        if uses[place] > 1:
            raise NadirError(f"{run.name} is in the row {place[0]} twice; give each seed once.")


def _costed(row: Row, run: Run, measure: bool, progress: Progress) -> Row:
    if measure and run.is_model:
        return replace(row, costs=costs_of(run.model(), progress))
    card = row.runs[0].predictions.card
    return replace(row, costs={"parameters": card.parameters or None}) if card else row

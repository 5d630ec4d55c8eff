"""An ablation's table: each variant against the first, with what it costs."""

import json
from itertools import groupby
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from backends.common.checkpoint import load_checkpoint
from backends.common.files import write_text
from backends.common.profile import profile
from studio.common.spreadsheet import writing_csv
from studio.evaluation.study import Study
from studio.training.plan import Member, Plan, weights_of
from studio.training.split import TrainValSplit
from studio.workflows.scoring import Options, score

Row = dict[str, Any]


def write_table(plan: Plan, split: TrainValSplit, folder: Path) -> None:
    order = list(dict.fromkeys(member.variant for member in plan.members))
    by_variant = sorted(plan.members, key=lambda member: order.index(member.variant))
    baseline, *others = [list(seeds) for _, seeds in groupby(by_variant, lambda m: m.variant)]
    rows = [_row(baseline, seeds, split, folder) for seeds in (baseline, *others)]
    columns = list(dict.fromkeys(column for row in (*rows[1:], rows[0]) for column in row))
    rows = [{column: row.get(column) for column in columns} for row in rows]
    with writing_csv(folder / "table.csv", columns) as add:
        for row in rows:
            add(row.values())
    write_text(folder / "table.json", json.dumps(rows, indent=1))


def _row(baseline: list[Member], seeds: list[Member], split: TrainValSplit, folder: Path) -> Row:
    studies = []
    for pair in zip(baseline, seeds, strict=True):
        weights = dict.fromkeys(str(weights_of(member, folder)) for member in pair)
        # The papers report the plain class mean, which is COCO's.
        studies.append(score(split.validation, list(weights), Options(protocol="coco")))
    row: Row = {"variant": seeds[0].variant}
    for metric in ("AP", "AP50"):
        values = [study.models[-1].metrics[metric] or 0.0 for study in studies]
        row[f"{metric} (COCO)"] = round(fmean(values), 2)
        if len(values) > 1:
            row[f"{metric} deviation over seeds"] = round(stdev(values), 2)
    network, _ = load_checkpoint(weights_of(seeds[0], folder))
    total = profile(network)[-1]
    cost = {
        "parameters": total.parameters,
        "GFLOPs": total.gflops,
        "ms at 640 px": total.milliseconds,
    }
    return row | _against_baseline(studies) | cost | seeds[0].paper


def _against_baseline(studies: list[Study]) -> Row:
    """Averaging the seeds' intervals can only overstate the width of their mean's."""
    verdicts = [study.verdict for study in studies if study.verdict]
    if not verdicts:
        return {"verdict": "baseline"}
    value, low, high = (round(fmean(v.delta["AP"][i] for v in verdicts), 2) for i in range(3))
    outcomes = {verdict.outcome for verdict in verdicts}
    outcome = outcomes.pop() if len(outcomes) == 1 else "cannot tell"
    return {"AP gain": value, "95% low": low, "95% high": high, "verdict": outcome}

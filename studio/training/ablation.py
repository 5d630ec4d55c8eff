"""An ablation's table: each variant against the first, with what it costs."""

import json
from pathlib import Path
from typing import Any

from backends.common.checkpoint import load_checkpoint
from backends.common.files import write_text
from backends.common.profile import profile
from studio.common.spreadsheet import writing_csv
from studio.evaluation.leaderboard import BASELINE, Row
from studio.reports.latex import write_latex
from studio.training.plan import Member, Plan, weights_of
from studio.training.split import TrainValSplit
from studio.workflows.leaderboard import tabulate
from studio.workflows.scoring import Options
from studio.workspace.runs import Run

Cells = dict[str, Any]


def write_table(plan: Plan, split: TrainValSplit, folder: Path) -> None:
    runs = [Run("", m.name, str(weights_of(m, folder)), group=m.variant) for m in plan.members]
    # The papers report the plain class mean, which is COCO's.
    board = tabulate(split.validation, runs, Options(protocol="coco"), costs=False)
    first_seeds = {member.variant: member for member in reversed(plan.members)}
    rows = [_cells(row, first_seeds[row.name], folder) for row in board.rows]
    # The baseline has no gains, so the other rows set the order of the columns.
    columns = list(dict.fromkeys(column for row in (*rows[1:], rows[0]) for column in row))
    rows = [{column: row.get(column) for column in columns} for row in rows]
    with writing_csv(folder / "table.csv", columns) as add:
        for row in rows:
            add(row.values())
    write_latex(board, folder / "table.tex")
    write_text(folder / "table.json", json.dumps(rows, indent=1))


def _cells(row: Row, member: Member, folder: Path) -> Cells:
    cells: Cells = {"variant": row.name}
    for metric in ("AP", "AP50"):
        spread = row.metrics[metric]
        cells[f"{metric} (COCO)"] = round(spread.mean or 0.0, 2)
        if spread.sd is not None:
            cells[f"{metric} deviation over seeds"] = round(spread.sd, 2)
    if row.verdict != BASELINE:
        for column, value in zip(("AP gain", "95% low", "95% high"), row.delta["AP"], strict=True):
            cells[column] = round(value, 2)
    return cells | {"verdict": row.verdict} | _costs(weights_of(member, folder)) | member.paper


def _costs(weights: Path) -> Cells:
    network, _ = load_checkpoint(weights)
    total = profile(network)[-1]
    return {
        "parameters": total.parameters,
        "GFLOPs": total.gflops,
        "ms at 640 px": total.milliseconds,
    }

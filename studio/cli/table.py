"""`nadir table`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from backends.common.errors import NadirError
from studio.cli.score import (
    Classes,
    Data,
    Geometry,
    GroupBy,
    Mapping,
    Protocol,
    Report,
    SliceBy,
    Split,
    check_destinations,
)
from studio.cli.terminal import (
    AsJson,
    Runtime,
    Scale,
    Thorough,
    WholeImage,
    end_if_skipped,
    print_json,
    print_table,
    working,
)

if TYPE_CHECKING:
    from studio.evaluation.leaderboard import Leaderboard

Runs = Annotated[
    list[str],
    Argument(help="SPEC or NAME=SPEC. Runs of one NAME are seeds; the first row is the baseline."),
]
ClassesOf = Annotated[
    list[str] | None, Option(metavar="NAME=CLASSES", help="As --classes, for one row.")
]
GroupSeeds = Annotated[
    bool, Option("--group-seeds", help="Make one row of runs like base_s0 and base_s1.")
]
Costs = Annotated[bool, Option(help="Measure each row's GFLOPs and latency, if it is a model.")]
Latex = Annotated[Path | None, Option(help="Write booktabs tables to this file.")]
Csv = Annotated[Path | None, Option(help="Write every number to this file.")]


def table(
    dataset: Data,
    runs: Runs,
    as_json: AsJson = False,
    latex: Latex = None,
    csv: Csv = None,
    report: Report = None,
    group_seeds: GroupSeeds = False,
    costs: Costs = True,
    protocol: Protocol = None,
    split: Split = None,
    geometry: Geometry = None,
    slice_by: SliceBy = None,
    mapping: Mapping = None,
    classes: Classes = None,
    classes_of: ClassesOf = None,
    group_by: GroupBy = None,
    scale: Scale = None,
    whole_image: WholeImage = False,
    thorough: Thorough = False,
    runtime: Runtime = "auto",
) -> None:
    """Make a paper's table of many runs and their seeds, and say which gains are real."""
    check_destinations(latex=latex, csv=csv, report=report)

    from studio.reports.latex import write_latex
    from studio.reports.leaderboard import write_csv
    from studio.reports.report import write_report
    from studio.workflows.leaderboard import tabulate
    from studio.workflows.scoring import Options
    from studio.workspace.datasets import open_dataset

    options = Options(
        protocol=protocol,
        split=split,
        geometry=geometry,
        slice_by=slice_by or (),
        mapping=";".join(mapping or []),
        classes=classes,
        classes_of=dict(map(_row_and_classes, classes_of or [])),
        group_by=group_by,
        scale=scale,
        whole_image=whole_image,
        thorough=thorough,
        runtime=runtime,
    )
    with working() as progress:
        board = tabulate(
            open_dataset(dataset), runs, options, progress, group_seeds=group_seeds, costs=costs
        )
    if latex:
        write_latex(board, latex)
    if csv:
        write_csv(board, csv)
    if report:
        write_report(board, report)
    if as_json:
        print_json(board.summary)
    else:
        _print(board)
    end_if_skipped(board.study.skipped)


def _row_and_classes(text: str) -> tuple[str, str]:
    name, _, classes = text.partition("=")
    if not classes:
        raise NadirError(f"Write --classes-of as NAME=CLASSES, not as {text}.")
    return name.strip(), classes


def _print(board: "Leaderboard") -> None:
    from studio.reports.leaderboard import (
        COST_METHOD,
        attribute_rows,
        class_rows,
        is_timed,
        score_rows,
    )

    print(f"{board.sentence}\n{board.study.scope}\n")
    print_table(score_rows(board))
    print("\nAP by class")
    print_table(class_rows(board))
    if by_attribute := attribute_rows(board):
        print("\nAP by attribute")
        print_table(by_attribute)
    print(f"\n{board.method}")
    if is_timed(board):
        print(COST_METHOD)
    for note in (*board.summary["notes"], *board.pairing):
        print(note)
    for reason in board.unfair:
        print(f"Unfair: {reason}")

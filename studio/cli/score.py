"""`nadir evaluate`, `nadir compare` and `nadir browse`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from studio.cli.terminal import (
    AsJson,
    Runtime,
    Scale,
    Thorough,
    WholeImage,
    end_if_skipped,
    print_json,
    print_table,
    say,
    working,
)
from studio.common.words import counted
from studio.formats.destinations import check_file, check_tables

if TYPE_CHECKING:
    from studio.evaluation.study import Study

Data = Annotated[str, Argument(help="A dataset's folder, file or zip, or its name in the library.")]
Side = Annotated[str, Argument(help="A model, a run in the library, or predictions.")]
Protocol = Annotated[str | None, Option(help="visdrone, dota or coco. By default the dataset's.")]
Mapping = Annotated[
    list[str] | None, Option("--map", help="Classes that are one: person=pedestrian,people.")
]
Classes = Annotated[
    str | None, Option(help="For YOLO or COCO predictions: a,b,c or 1=a,2=b, a file, or visdrone.")
]
ClassesA = Annotated[str | None, Option(help="As --classes, for A alone.")]
ClassesB = Annotated[str | None, Option(help="As --classes, for B alone.")]
Split = Annotated[str | None, Option(help="train, val, test or all. By default val, or else test.")]
Geometry = Annotated[
    str | None, Option(help="oriented or hull. By default oriented, if all sides have corners.")
]
GroupBy = Annotated[str | None, Option(help="What a clip is: folder, image, or a pattern.")]
SliceBy = Annotated[
    list[str] | None,
    Option(help="Attributes of images: a CSV file, a pattern on names, exif, exif:TAG or light."),
]
Threshold = Annotated[float | None, Option(help="Count errors here, not at each best F1.")]
Report = Annotated[Path | None, Option(help="Write one HTML file that opens offline.")]
Tables = Annotated[Path | None, Option(help="Write the tables to this folder, as CSV and JSON.")]


def evaluate(
    dataset: Data,
    model: Side,
    protocol: Protocol = None,
    split: Split = None,
    geometry: Geometry = None,
    slice_by: SliceBy = None,
    as_json: AsJson = False,
    mapping: Mapping = None,
    classes: Classes = None,
    threshold: Threshold = None,
    scale: Scale = None,
    whole_image: WholeImage = False,
    thorough: Thorough = False,
    runtime: Runtime = "auto",
    report: Report = None,
    tables: Tables = None,
) -> None:
    """Score a model, or another tool's predictions."""
    check_destinations(report=report, tables=tables)
    study = _study(
        dataset,
        [model],
        mapping,
        protocol=protocol,
        split=split,
        geometry=geometry,
        slice_by=slice_by or (),
        classes=classes,
        threshold=threshold,
        scale=scale,
        whole_image=whole_image,
        thorough=thorough,
        runtime=runtime,
    )
    _show(study, as_json, report, tables)


def compare(
    dataset: Data,
    a: Side,
    b: Side,
    protocol: Protocol = None,
    split: Split = None,
    geometry: Geometry = None,
    slice_by: SliceBy = None,
    as_json: AsJson = False,
    mapping: Mapping = None,
    classes: Classes = None,
    classes_a: ClassesA = None,
    classes_b: ClassesB = None,
    threshold: Threshold = None,
    group_by: GroupBy = None,
    scale: Scale = None,
    whole_image: WholeImage = False,
    thorough: Thorough = False,
    runtime: Runtime = "auto",
    report: Report = None,
    tables: Tables = None,
) -> None:
    """Say whether B is really better than A, and where."""
    check_destinations(report=report, tables=tables)
    study = _study(
        dataset,
        [a, b],
        mapping,
        protocol=protocol,
        split=split,
        geometry=geometry,
        slice_by=slice_by or (),
        classes=classes,
        classes_of=_by_side(classes_a, classes_b),
        threshold=threshold,
        group_by=group_by,
        scale=scale,
        whole_image=whole_image,
        thorough=thorough,
        runtime=runtime,
    )
    _show(study, as_json, report, tables)


def browse(
    dataset: Data,
    a: Side,
    b: Annotated[str | None, Argument()] = None,
    protocol: Protocol = None,
    split: Split = None,
    geometry: Geometry = None,
    slice_by: SliceBy = None,
    mapping: Mapping = None,
    classes: Classes = None,
    classes_a: ClassesA = None,
    classes_b: ClassesB = None,
    scale: Scale = None,
    whole_image: WholeImage = False,
    thorough: Thorough = False,
    runtime: Runtime = "auto",
    port: int | None = None,
) -> None:
    """Browse the errors in FiftyOne, until interrupted. Labels edited there come back."""
    from studio.explorer.session import EXPLORER
    from studio.ui.server import run_fiftyone
    from studio.workspace.datasets import open_dataset

    scored = partial(
        _study,
        dataset,
        [a, b] if b else [a],
        mapping,
        protocol=protocol,
        split=split,
        geometry=geometry,
        slice_by=slice_by or (),
        classes=classes,
        classes_of=_by_side(classes_a, classes_b),
        scale=scale,
        whole_image=whole_image,
        thorough=thorough,
        runtime=runtime,
    )
    # Scoring first reports a mistake in the arguments before anything is started.
    for reason in scored().skipped:
        say(f"Skipped: {reason}")
    say("Starting FiftyOne. The first time, this may fetch MongoDB.")
    show = partial(EXPLORER.show, open_dataset(dataset), scored)
    run_fiftyone(lambda: show().opening_path, port, open_browser=True)
    say(f"Labels came back for {counted(EXPLORER.pull(open_dataset(dataset)), 'image')}.")


def check_destinations(*, tables: Path | None = None, **file_by_kind: Path | None) -> None:
    """Refuse now what would be refused after the scoring."""
    for kind, path in file_by_kind.items():
        if path:
            check_file(path, kind)
    if tables:
        check_tables(tables)


def _by_side(a: str | None, b: str | None) -> dict[str, str]:
    return {side: classes for side, classes in (("a", a), ("b", b)) if classes}


def _study(dataset: str, specs: list[str], mapping: list[str] | None, **options: Any) -> "Study":
    from studio.workflows.scoring import Options, score
    from studio.workspace.datasets import open_dataset

    with working() as progress:
        chosen = Options(mapping=";".join(mapping or []), **options)
        return score(open_dataset(dataset), specs, chosen, progress)


def _show(study: "Study", as_json: bool, report: Path | None, tables: Path | None) -> None:
    from studio.evaluation.summary import summarise

    if report or tables:
        from studio.reports.report import write_report, write_tables

        if report:
            write_report(study, report)
        if tables:
            write_tables(study, tables)
    if as_json:
        print_json(summarise(study))
    else:
        _print(study)
    end_if_skipped(study.skipped)


def _print(study: "Study") -> None:
    from studio.evaluation.summary import score_rows, slice_rows

    tables = score_rows(study)
    if study.verdict:
        tables["slices"] = slice_rows(study)
        fixed, broken = (sum(row[k] for row in tables["slices"]) for k in ("fixed", "broken"))
        print(study.verdict.sentence)
        print(f"It fixed {fixed:,} objects and broke {broken:,}.\n")
    print(f"{study.scope}\n")
    for rows in filter(None, tables.values()):
        print_table(rows)
        print()
    print(*study.finding_sentences, "", sep="\n")
    pairings = [model.pairing for model in study.models]
    for note in (*study.count_sentences, *pairings, *study.notes, *study.attribute_notes):
        print(note)
    for reason in study.unfair:
        print(f"Unfair: {reason}")
    for gap in study.unknown:
        print(gap)

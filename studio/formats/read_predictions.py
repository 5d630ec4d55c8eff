"""Read predictions in whichever format they have."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backends.common.box_ops import corners_are_turned
from backends.common.errors import NadirError
from studio.common.words import counted
from studio.datasets.dataset import Dataset, Sample, normalise_class_name
from studio.datasets.predictions import Columns, LazyDetections, Predictions
from studio.datasets.slips import are_slips
from studio.formats import coco_results, dota, geojson, labelme, record, table, yolo
from studio.formats.classes import check_class_count
from studio.formats.collector import Collected, collect_results, hits_in
from studio.formats.documents import head_of, read_json
from studio.formats.listing import Listing, inner_folder
from studio.formats.numbering import Evidence, Numbering, names_for
from studio.formats.parse_numbering import parse_numbering
from studio.formats.parsed_results import parsed_results
from studio.formats.recognise import SIDECAR, format_of, text_format_of
from studio.formats.results import Results, Table
from studio.formats.text import read_text
from studio.formats.writers import PREDICTION_WRITERS
from studio.media.files import visible_files

ULTRALYTICS_FILE = "predictions.json"


def read_predictions(
    path: Path,
    dataset: Dataset,
    samples: list[Sample],
    classes: str | None = None,
    prefer_oriented: bool = False,
) -> Predictions:
    """Read the predictions for some of a dataset's images. `classes` names numbered classes.

    `prefer_oriented` keeps all corners, and chooses DOTA's Task 1 in a folder of both tasks.
    """
    path = path.expanduser().absolute()
    made = record_of(path)
    root, format, files = _recorded(path, made) if made else _recognised(path)
    files, choice = dota.one_task(files, prefer_oriented) if format == "dota" else (files, "")
    results = parsed_results(root, format, files, dataset)
    if not prefer_oriented and _may_have_idle_corners(format, made):
        results.tables = _without_idle_corners(results.tables)
    format = "yolo" if format == "yolo-obb" else format
    check_class_count(len(results.classes), path.name)
    collected = collect_results(results, dataset, samples)
    if (collected.strangers or collected.unscored) and not collected.tables and not made:
        raise _no_image_error(path, results, dataset, samples)
    if made and not collected.tables and not set(made.images) & {s.name for s in samples}:
        raise _no_image_error(path, results, dataset, samples, made.images)
    given = parse_numbering(classes) if classes and not made else None
    if made and format == "yolo":
        given = Numbering(dict(enumerate(made.card.classes)))
    names, remark = _class_names(results, collected, format, dataset, given)
    known = made.card.classes if made and format not in ("dota", "visdrone") else []
    ids = {name: i for i, name in enumerate(dict.fromkeys([*known, *names.listed, *names.own]))}
    new_ids = np.array([ids[name] for name in names.own], dtype=int)
    remarks = [
        choice,
        *_coverage(collected, samples, made),
        *collected.notes,
        "" if made else remark,
    ]
    return Predictions(
        made.name if made else path.stem,
        list(ids),
        LazyDetections({name: _columns(rows, new_ids) for name, rows in collected.tables.items()}),
        made.card if made else None,
        [*results.notes, *(f"{path.name} {each}" for each in remarks if each)],
        made.failed if made else {},
        scales=made.scales if made else {},
        thorough=bool(made and made.settings.thorough),
    )


def _may_have_idle_corners(format: str, made: record.Record | None) -> bool:
    """Tell whether corners leave the kind of box open. Task 1 states it, and so do most of ours."""
    return format in ("yolo-obb", "geojson") if made else format != "dota"


def _without_idle_corners(tables: dict[str, Table]) -> dict[str, Table]:
    """Drop corners that upright boxes got to fit a format, or that a few have by chance."""
    boxes = sum(map(len, tables.values()))
    turned = 0
    for rows in tables.values():
        if rows.shape[1] == 6:
            return tables
        turned += int(corners_are_turned(rows[:, 6:].reshape(-1, 4, 2)).sum())
        if turned and not are_slips(turned, boxes):
            return tables
    return {image: table[:, :6] for image, table in tables.items()}


def check_predictions(path: Path) -> None:
    """Refuse a file or folder that cannot be predictions, without needing a dataset."""
    path = path.expanduser().absolute()
    if made := record_of(path):
        _recorded(path, made)
    else:
        _recognised(path)


def record_of(path: Path) -> record.Record | None:
    """Return the record of the run that wrote these predictions, if Nadir did."""
    path = path.expanduser().absolute()
    if path.is_dir():
        return record.read_record(_run_folder(path))
    made = record.read_record(path.parent)
    if made is None:
        return None
    # Version 1 listed no files, so its COCO results may be from before its last format.
    is_unlisted = path.name == coco_results.FILE and not made.settings.model_key
    # Another tool's file may simply lie in the same folder.
    return made if is_unlisted or path.name in made.image_files else None


def _run_folder(folder: Path) -> Path:
    return (
        folder if (folder / record.FILE).exists() else inner_folder(folder, visible_files(folder))
    )


def _recorded(path: Path, made: record.Record) -> tuple[Path, str, list[Path]]:
    """Return the root, format and files of Nadir's own results: those that its record lists."""
    if not made.complete:
        raise NadirError(f"The run in {path} was interrupted; run the same detection again.")
    if not path.is_dir():
        return _recognised(path)
    if made.format not in PREDICTION_WRITERS or not made.predictions:
        raise _no_predictions_error(path)
    root = _run_folder(path)
    files = [root / name for name in made.predictions]
    if lost := next((file for file in files if not file.is_file()), None):
        raise NadirError(f"{lost.name} is missing from {root}; run the same detection again.")
    return root, made.format, files


def _recognised(path: Path) -> tuple[Path, str, list[Path]]:
    """Return the root, format and files of another tool's results."""
    if not path.exists():
        raise NadirError(f"{path} does not exist.")
    listing = Listing(path, visible_files(path)) if path.is_dir() else Listing(path.parent, [path])
    for format, files in _candidates(listing):
        if format == "coco" and len(files) > 1:
            raise NadirError(f"{path} holds several JSON files; give the one with results.")
        if files:
            return listing.root, format, files
    raise _no_predictions_error(path)


def _candidates(listing: Listing) -> Iterator[tuple[str, list[Path]]]:
    """Yield the files of each format, the surest sign first."""
    documents = listing.find(".json")
    yield "dota", dota.result_files(listing.find(".txt"))
    # An Ultralytics run may also have text files, which often lack their confidences.
    yield "coco", [file for file in documents if file.name == ULTRALYTICS_FILE]
    texts = [f for f in listing.find(".txt") if not SIDECAR.fullmatch(f.name) or format_of(f)]
    if reader := text_format_of(texts):
        yield "yolo" if reader is yolo else "visdrone", texts
    maps = [f for f in listing.find(".geojson", ".json") if geojson.claims(f, head_of(f))]
    others = sorted(set(documents).difference(maps))
    yield "coco", [file for file in others if coco_results.claims(file, head_of(file))]
    yield "csv", [f for f in listing.find(".csv", ".tsv") if table.claims(f, head_of(f))]
    yield "geojson", maps
    yield "labelme", [file for file in others if labelme.claims(file, head_of(file))]
    # A model that found nothing leaves empty files.
    yield "visdrone", texts if not any(read_text(file).strip() for file in texts) else []
    if documents:
        # If it is damaged, that is the thing to say.
        read_json(documents[0])


def _no_predictions_error(path: Path) -> NadirError:
    return NadirError(
        f"{path.name} holds no predictions that can be scored; give VisDrone, DOTA, COCO, YOLO, "
        "CSV, LabelMe or GeoJSON results."
    )


def _no_image_error(
    path: Path,
    results: Results,
    dataset: Dataset,
    samples: list[Sample],
    images: Iterable[str] = (),
) -> NadirError:
    example = min([*results.tables, *images], default="none")
    is_id = example in results.ids and example.isdecimal()
    remedy = " Numbers are the ids of one COCO annotation file; open that file as the dataset."
    return NadirError(
        f"No prediction in {path.name} is for an image of {dataset.name} that is scored: they "
        f"name images like {example}, and it has {samples[0].name}.{remedy if is_id else ''}"
    )


class _Names(NamedTuple):
    own: list[str]
    """Of each class of the results, in their order."""
    listed: list[str]
    """Every class of the numbering, also those without a box."""


def _class_names(
    results: Results, collected: Collected, format: str, dataset: Dataset, given: Numbering | None
) -> tuple[_Names, str]:
    kinds = list(results.classes)
    used = {kind for kind in kinds if isinstance(kind, int)}
    # A class may really be called by a number.
    is_named = format != "yolo" and not given and {*map(str, used)} <= set(dataset.classes)
    if kinds and (not used or (is_named and dataset.format != format)):
        return _Names([*map(str, kinds)], []), ""
    hits: Counter[tuple[int, str]] = Counter()
    for (theirs, ours), count in hits_in(collected.tables, dataset).items():
        if isinstance(number := kinds[theirs], int):
            hits[number, normalise_class_name(dataset.classes[ours])] += count
    evidence = Evidence(format, used, hits, results.names_images_by_stem)
    names, remark = names_for(evidence, dataset, given)
    own = [names[kind] if isinstance(kind, int) else kind for kind in kinds]
    return _Names(own, list(names.values())), remark


def _columns(rows: Table, new_ids: NDArray[np.int64]) -> Columns:
    corners = rows[:, 6:].reshape(-1, 4, 2) if rows.shape[1] > 6 else None
    return Columns(rows[:, :4], rows[:, 4], new_ids[rows[:, 5].astype(int)], corners)


def _coverage(collected: Collected, samples: list[Sample], made: record.Record | None) -> list[str]:
    covered = {*collected.tables, *(made.images if made else ())}
    remarks = []
    if absent := sum(sample.name not in covered for sample in samples):
        remarks.append(f"has no predictions for {absent:,} of {counted(len(samples), 'image')}.")
    if others := collected.unscored + len(collected.strangers):
        remarks.append(f"also covers {counted(others, 'unscored image')}.")
    return remarks

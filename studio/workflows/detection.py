"""From an image, a folder or a video to result files."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from backends.common.detections import above
from backends.common.errors import NadirError
from backends.common.files import draft_folder
from studio.common.progress import Progress, quietly
from studio.common.scales import AUTO, ScaleSetting
from studio.datasets.dataset import Dataset, Sample, file_stems
from studio.datasets.predictions import Predictions
from studio.formats import coco, visdrone
from studio.formats.read_dataset import list_dataset, read_dataset
from studio.formats.record import Record, Settings
from studio.formats.writers import PREDICTION_WRITERS
from studio.inference.counts import objects_in, totals
from studio.inference.grid import check_scale
from studio.inference.objects import without_classes
from studio.inference.predict import Outcome, gathered, predict_each
from studio.inference.tiling import SCORING_THRESHOLD
from studio.media.images import UNREADABLE_IMAGE_SUFFIXES, unreadable_format
from studio.media.video import UNREADABLE_VIDEO_SUFFIXES, VIDEO_SUFFIXES, unreadable_container
from studio.tracking.ground import check_metres_per_pixel
from studio.tracking.lines import line_of
from studio.tracking.video import VideoFiles, VideoSummary, analyse_video
from studio.workflows import image_results
from studio.workflows.image_results import FOR_PEOPLE
from studio.workflows.output_folder import OutputFolder, files_in
from studio.workspace.datasets import locate
from studio.workspace.models import Model, find_model
from studio.workspace.runs import Run, find_run

if TYPE_CHECKING:
    from studio.counting.areas import Areas
    from studio.counting.by_area import AreaCount
    from studio.workflows.area_results import AreaResults

FOR_SCORING = ("visdrone", "dota")
Analyse = Callable[[Path, VideoFiles], VideoSummary]


@dataclass
class Detected:
    predictions: Predictions
    """Of the images, as they were written."""
    videos: dict[str, dict[str, int]] = field(default_factory=dict)
    """For each video, how many objects of each class were tracked."""
    video_reports: dict[str, list[str]] = field(default_factory=dict)
    """For each video, its scale, crossings and speeds in words."""
    skipped: list[str] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    """How many objects of each class the images show."""
    areas: list["AreaCount"] = field(default_factory=list)
    threshold: float = 0.0
    """The confidence from which objects were counted, drawn and tracked."""
    notes: list[str] = field(default_factory=list)


def detect(
    source: str | Path,
    model: str | Path | Run | Model,
    out: str | Path,
    *,
    format: str = "csv",
    scale: ScaleSetting = None,
    thorough: bool = False,
    whole_image: bool = False,
    confidence: float | None = None,
    leave_out: Collection[str] = (),
    areas: "str | Path | Areas | None" = None,
    lines: Sequence[str | Sequence[float]] = (),
    metres_per_pixel: float | None = None,
    fast: bool = False,
    runtime: str = "auto",
    previews: bool | None = None,
    ray: str | None = None,
    progress: Progress = quietly,
) -> Detected:
    """Find the objects in images and videos, and write them to the folder `out`.

    A bad file is skipped and named. Running it again resumes, since predictions are saved.
    `leave_out` names classes whose boxes are not written, drawn or counted.
    `areas` is a GeoJSON or GeoPackage file of polygons to count the objects in.
    `lines`, each x1, y1, x2, y2, and `metres_per_pixel` refer to a video's first frame.
    """
    chosen = _with_settings(_model_of(model), scale, thorough, whole_image, fast)
    dataset, videos, unread = _sources(locate(source), format)
    _check_options(format, chosen, dataset, confidence, leave_out)
    counting_lines = [line_of(line) for line in lines]
    _check_video_options(videos, lines, metres_per_pixel)
    threshold = chosen.card.threshold if confidence is None else confidence
    for_scoring = format in FOR_SCORING and confidence is None and not fast
    run = _describe(
        chosen, format, SCORING_THRESHOLD if for_scoring else threshold, fast, leave_out
    )
    inputs = [*(sample.path for sample in dataset.samples), *videos.values()]
    by_area = _area_results(areas, dataset)
    inputs += by_area.inputs if by_area else []
    folder = OutputFolder(Path(out).expanduser().absolute(), run, inputs)
    previews = format == "csv" if previews is None else previews
    if dataset.samples:
        planned = image_results.planned_files(
            chosen.card.classes, dataset, format, previews, folder.path
        )
        folder.check_images(dataset.by_name, [*planned, *(by_area.files if by_area else ())])
    outcomes = _confident(_outcomes(chosen, dataset.samples, runtime, ray), run.confidence)
    predictions = gathered(chosen, outcomes, len(dataset.samples), progress)
    skipped = [*unread, *dataset.skipped, *predictions.failed.values()]
    result = Detected(predictions, skipped=skipped, threshold=threshold)
    if predictions.by_image:
        _write_images(result, dataset, folder, previews, by_area, progress)
    analyse = partial(
        analyse_video,
        chosen,
        threshold=threshold,
        runtime=runtime,
        progress=progress,
        leave_out=leave_out,
        lines=counting_lines,
        metres_per_pixel=metres_per_pixel,
    )
    _write_videos(result, videos, folder, analyse)
    return result


def _model_of(model: str | Path | Run | Model) -> Model:
    if isinstance(model, Model):
        return model
    if isinstance(model, Run):
        return model.model()
    run = find_run(str(model))
    return run.model() if run.id else find_model(str(model))


def _with_settings(
    model: Model, scale: ScaleSetting, thorough: bool, whole_image: bool, fast: bool
) -> Model:
    if scale not in (None, AUTO) and (whole_image or model.whole_image):
        raise NadirError(
            "A whole image is fitted to the model, so it takes no scale; give only one."
        )
    check_scale(scale)
    model = model.untiled() if whole_image or model.whole_image else model.scaled(scale)
    model = model.made_thorough(thorough or model.thorough)
    return model.in_fast_mode() if fast else model


def _describe(
    model: Model, format: str, confidence: float, fast: bool, leave_out: Collection[str]
) -> Record:
    settings = Settings(
        model_key=model.key,
        scale=None if model.chooses_scale else model.card.scale,
        thorough=model.thorough,
        whole_image=model.whole_image,
        fast=fast,
        left_out=sorted(leave_out),
    )
    return Record(card=model.card, settings=settings, format=format, confidence=confidence)


def _sources(path: Path, format: str) -> tuple[Dataset, dict[str, Path], list[str]]:
    """Find the images whatever their labels are like, the videos by name, and unreadable files."""
    if path.is_file() and path.suffix.lower() not in (".json", ".yaml", ".yml"):
        if unread := _unread([path]):
            raise NadirError(unread[0])
        if path.suffix.lower() in VIDEO_SUFFIXES:
            return Dataset(path.name, path.parent, "folder", [], []), {path.name: path}, []
        return Dataset(path.name, path.parent, "folder", [], [Sample(path.name, path)]), {}, []
    listing = list_dataset(path)
    videos = {listing.name(f): f for f in listing.files if f.suffix.lower() in VIDEO_SUFFIXES}
    unread = _unread(listing.files)
    if not (listing.images or videos):
        raise NadirError(unread[0] if unread else f"{path} holds no images or videos.")
    if (format == "coco" or path.is_file()) and coco.recognises(listing):
        return read_dataset(path), videos, []
    return Dataset(path.name, listing.root, "folder", [], listing.blank_samples()), videos, unread


def _unread(files: list[Path]) -> list[str]:
    images = (file for file in files if file.suffix.lower() in UNREADABLE_IMAGE_SUFFIXES)
    videos = (file for file in files if file.suffix.lower() in UNREADABLE_VIDEO_SUFFIXES)
    return [
        *(unreadable_format(file.name) for file in images),
        *(unreadable_container(file.name) for file in videos),
    ]


def _check_options(
    format: str,
    model: Model,
    dataset: Dataset,
    confidence: float | None,
    leave_out: Collection[str],
) -> None:
    if format not in PREDICTION_WRITERS:
        raise NadirError(f"Nadir cannot write {format}; choose {', '.join(PREDICTION_WRITERS)}.")
    if confidence is not None and not 0 <= confidence <= 1:
        raise NadirError("The confidence must be between 0 and 1.")
    classes = model.card.classes
    if unknown := set(leave_out).difference(classes):
        raise NadirError(
            f"{model.name} has no class called {min(unknown)}; choose from {', '.join(classes)}."
        )
    if format == "visdrone":
        visdrone.check(classes)
    if format == "geojson":
        from studio.media.georeference import georeference_of

        for sample in dataset.samples:
            georeference_of(sample.path)


def _check_video_options(
    videos: Collection[str], lines: Sequence[object], metres_per_pixel: float | None
) -> None:
    check_metres_per_pixel(metres_per_pixel)
    if (lines or metres_per_pixel) and not videos:
        raise NadirError(
            "Lines and metres per pixel are for video, and this source has none; "
            "to count in images, give areas."
        )


def _area_results(areas: "str | Path | Areas | None", dataset: Dataset) -> "AreaResults | None":
    if areas is None:
        return None
    # The libraries for maps take long to import, and most runs never need them.
    from studio.workflows.area_results import AreaResults

    return AreaResults(areas, dataset)


def _outcomes(
    model: Model, samples: list[Sample], runtime: str, ray: str | None
) -> Iterator[Outcome]:
    if not ray:
        return predict_each(model, samples, runtime)
    from studio.inference.cluster import predict_on_ray

    return predict_on_ray(model, samples, runtime, ray)


def _confident(outcomes: Iterator[Outcome], confidence: float) -> Iterator[Outcome]:
    for sample, found, scale in outcomes:
        kept = found if isinstance(found, NadirError) else above(found, confidence)
        yield Outcome(sample, kept, scale)


def _without(predictions: Predictions, left_out: Collection[str]) -> Predictions:
    by_image = {
        name: without_classes(found, predictions.classes, left_out)
        for name, found in predictions.by_image.items()
    }
    return replace(predictions, by_image=by_image)


def _write_images(
    result: Detected,
    dataset: Dataset,
    folder: OutputFolder,
    previews: bool,
    by_area: "AreaResults | None",
    progress: Progress,
) -> None:
    """Write the images' files, and add the counts and notes to `result`."""
    run = folder.run
    left_out = run.settings.left_out
    # Each object gets its class first, or a van that is left out would come back as a car.
    objects = _without(objects_in(result.predictions, result.threshold), left_out)
    result.counts = totals(objects)
    result.notes += image_results.overlap_notes(objects, dataset)
    result.notes += image_results.format_notes(objects, run.format)
    is_for_people = run.format in FOR_PEOPLE
    result.predictions = objects if is_for_people else _without(result.predictions, left_out)
    with draft_folder(folder.path) as draft:
        PREDICTION_WRITERS[run.format].write_predictions(result.predictions, dataset, draft)
        written = {
            "images": list(objects.by_image),
            "failed": objects.failed,
            "scales": objects.scales,
            "predictions": files_in(draft),
        }
        if is_for_people:
            image_results.write_counts(objects, left_out, draft)
        if by_area:
            result.areas = by_area.write(objects, left_out, result.threshold, draft)
            result.notes += by_area.notes
        if previews:
            image_results.write_previews(objects, dataset, draft, progress)
        result.notes += folder.publish_images(
            draft, run.model_copy(update=written), dataset.by_name
        )


def _write_videos(
    result: Detected, videos: dict[str, Path], folder: OutputFolder, analyse: Analyse
) -> None:
    """Write each video's files, and add its counts and notes to `result`."""
    for (name, path), stem in zip(videos.items(), file_stems(list(videos)), strict=True):
        try:
            summary = _write_video(path, name, stem, folder, result.threshold, analyse)
        except NadirError as error:
            result.skipped.append(str(error))
            continue
        result.videos[name] = summary.objects
        result.video_reports[name] = summary.report
        result.notes += [f"{name}: {note}" for note in summary.notes]


def _write_video(
    path: Path, name: str, stem: str, folder: OutputFolder, threshold: float, analyse: Analyse
) -> VideoSummary:
    names = VideoFiles.named(Path(stem))
    folder.check_video(name, (file.as_posix() for file in (*names, *names.partial)))
    with draft_folder(folder.path) as draft:
        files = VideoFiles.named(draft / stem)
        try:
            return analyse(path, files)
        finally:
            # A run that was stopped leaves a part, which is kept too.
            if files.exist or files.partial.exist:
                folder.publish_video(draft, name, threshold, complete=files.exist)

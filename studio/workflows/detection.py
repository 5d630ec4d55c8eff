"""From an image, a folder or a video to result files."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from PIL import Image

from backends.common.detections import above
from backends.common.errors import NadirError
from backends.common.files import atomic_write
from studio.common.progress import Progress, quietly, tracked
from studio.datasets.dataset import Dataset, Sample, file_stems
from studio.datasets.predictions import Predictions
from studio.formats import coco, geojson, visdrone
from studio.formats.read_dataset import list_dataset, read_dataset
from studio.formats.record import Record, read_record, write_record
from studio.formats.writers import PREDICTION_WRITERS
from studio.inference.predict import gathered, predict_each
from studio.inference.tiling import SCORING_THRESHOLD
from studio.media.drawing import draw_boxes
from studio.media.picture import open_picture
from studio.media.video import VIDEO_SUFFIXES
from studio.media.window import Window
from studio.tracking.video import VideoFiles, detect_video
from studio.workspace.datasets import locate
from studio.workspace.models import Model, find_model

FOR_SCORING = ("visdrone", "dota")
PREVIEW_SIDE = 6000


@dataclass
class Detected:
    predictions: Predictions
    """Of the images, at the confidence that was written."""
    videos: dict[str, dict[str, int]] = field(default_factory=dict)
    """For each video, how many objects of each class were tracked."""
    skipped: list[str] = field(default_factory=list)


def detect(
    source: str | Path,
    model: str | Path,
    out: str | Path,
    *,
    format: str = "csv",
    scale: float | None = None,
    confidence: float | None = None,
    fast: bool = False,
    runtime: str = "auto",
    previews: bool | None = None,
    ray: str | None = None,
    progress: Progress = quietly,
) -> Detected:
    """A bad file is skipped and named. Running it again resumes, since predictions are saved."""
    chosen, folder = find_model(str(model)).scaled(scale), Path(out).expanduser().absolute()
    chosen = chosen.in_fast_mode() if fast else chosen
    dataset, videos = _sources(locate(source), folder, format)
    _check(format, chosen, dataset, folder, confidence)
    samples = dataset.samples
    if ray:
        from studio.inference.cluster import predict_on_ray

        outcomes = predict_on_ray(chosen, samples, runtime, ray)
    else:
        outcomes = predict_each(chosen, samples, runtime)
    usual = SCORING_THRESHOLD if format in FOR_SCORING and not fast else chosen.card.threshold
    least = usual if confidence is None else confidence
    kept = ((s, f if isinstance(f, NadirError) else above(f, least)) for s, f in outcomes)
    predictions = gathered(chosen, kept, len(samples), progress)
    result = Detected(predictions, skipped=[*dataset.skipped, *predictions.failed.values()])
    if predictions.by_image:
        write_results(predictions, dataset, folder, format, least)
    threshold = chosen.card.threshold if confidence is None else confidence
    if format == "csv" if previews is None else previews:
        _write_previews(predictions, dataset, folder / "previews", threshold, progress)
    for (name, path), stem in zip(videos.items(), file_stems(list(videos)), strict=True):
        try:
            files = VideoFiles.named(folder / stem)
            result.videos[name] = detect_video(chosen, path, files, threshold, runtime, progress)
        except NadirError as error:
            result.skipped.append(str(error))
    return result


def _sources(path: Path, out: Path, format: str) -> tuple[Dataset, dict[str, Path]]:
    """The images, whatever their labels are like, and the videos by name."""
    if path.is_file() and path.suffix.lower() not in (".json", ".yaml", ".yml"):
        is_video = path.suffix.lower() in VIDEO_SUFFIXES
        samples = [] if is_video else [Sample(path.name, path)]
        return Dataset(path.name, path.parent, "folder", [], samples), {
            path.name: path
        } if is_video else {}
    listing = list_dataset(path)
    # An earlier run's previews and videos are not new input.
    ours = out.resolve() / "previews" if path.is_relative_to(out.resolve()) else out.resolve()
    listing = replace(listing, files=[f for f in listing.files if not f.is_relative_to(ours)])
    videos = {listing.name(f): f for f in listing.files if f.suffix.lower() in VIDEO_SUFFIXES}
    if not (listing.images or videos):
        raise NadirError(f"{path} holds no images or videos.")
    if (format == "coco" or path.is_file()) and coco.recognises(listing):
        return read_dataset(path), videos
    return Dataset(path.name, listing.root, "folder", [], listing.blank_samples()), videos


def _check(
    format: str, model: Model, dataset: Dataset, out: Path, confidence: float | None
) -> None:
    """Everything that can be refused before any work is done."""
    if format not in PREDICTION_WRITERS:
        raise NadirError(f"Nadir cannot write {format}; choose {', '.join(PREDICTION_WRITERS)}.")
    if confidence is not None and not 0 <= confidence <= 1:
        raise NadirError("The confidence must be between 0 and 1.")
    if format == "visdrone":
        visdrone.check(model.card.classes)
    for sample in dataset.samples if format == "geojson" else ():
        geojson.georeferenced(sample.path)
    earlier = read_record(out)
    stems = list(dataset.stems.values()) if format in ("visdrone", "yolo") else []
    if not earlier and any((out / f"{stem}.txt").exists() for stem in stems):
        raise NadirError(
            f"{out} holds files that the results would replace; choose another folder."
        )
    # Files for single images can stand side by side; any other would be lost or misattributed.
    extends = earlier and stems and (earlier.card, earlier.format) == (model.card, format)
    if earlier and dataset.samples and set(earlier.images) - dataset.by_name.keys() and not extends:
        raise NadirError(f"{out} holds another run's results; choose another folder.")


def write_results(
    predictions: Predictions, dataset: Dataset, folder: Path, format: str, confidence: float
) -> None:
    assert predictions.card
    earlier = read_record(folder)
    images = list(dict.fromkeys([*(earlier.images if earlier else []), *predictions.by_image]))
    record = Record(predictions.card, format, confidence, images, predictions.failed)
    write_record(replace(record, complete=False), folder)
    PREDICTION_WRITERS[format].write_predictions(predictions, dataset, folder)
    write_record(record, folder)


def _write_previews(
    predictions: Predictions, dataset: Dataset, folder: Path, threshold: float, progress: Progress
) -> None:
    for name in tracked(list(predictions.by_image), "Drawing", progress):
        picture, found = (
            open_picture(dataset.by_name[name].path),
            above(predictions.by_image[name], threshold),
        )
        window = Window.whole(picture.size, PREVIEW_SIDE)
        found.xyxy = found.xyxy * window.zoom[0]
        with atomic_write(folder / f"{dataset.stems[name]}.jpg") as draft:
            Image.fromarray(draw_boxes(picture.read(window), found)).save(draft, quality=90)

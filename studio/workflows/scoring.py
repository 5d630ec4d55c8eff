"""From a dataset and models or prediction files to a study."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from backends.common.errors import NadirError
from studio.common.progress import Progress, quietly
from studio.common.words import counted
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.predictions import Predictions
from studio.datasets.splits import grouped
from studio.evaluation.pairing import pair_classes, parse_rules, unknown_names
from studio.evaluation.protocols import choose_protocol
from studio.evaluation.study import Study, assess
from studio.formats.read_predictions import read_predictions, record_of
from studio.inference.predict import is_saved, predict
from studio.workspace.datasets import open_dataset
from studio.workspace.models import Model
from studio.workspace.runs import Run, find_run


@dataclass(frozen=True)
class Options:
    protocol: str | None = None
    """`visdrone`, `dota` or `coco`. By default the dataset's format decides."""
    mapping: str = ""
    """Classes that are to be one, as in `person=pedestrian,people; motorcycle=motor`."""
    lenient_mapping: bool = False
    """Pass over rules that name classes of models other than these."""
    classes: str | None = None
    """The names behind the class numbers in YOLO or COCO predictions."""
    group_by: str | None = None
    threshold: float | None = None
    """The confidence at which errors are counted. By default each model's best F1."""
    split: str | None = None
    """The split to score. By default the dataset's own choice."""
    scale: float | None = None
    whole_image: bool = False
    """Letterbox each image into one input, as other tools validate, in place of tiling."""
    runtime: str = "auto"


def evaluate(dataset: str | Path, model: str | Path, **options: Any) -> Study:
    """Score a model or a set of predictions. See `Options` for the keywords."""
    return score(open_dataset(dataset), [str(model)], Options(**options))


def compare(dataset: str | Path, a: str | Path, b: str | Path, **options: Any) -> Study:
    """Is `b` better than `a`? The answer is the study's `verdict`."""
    return score(open_dataset(dataset), [str(a), str(b)], Options(**options))


def score(
    dataset: Dataset, specs: Sequence[str | Run], options: Options, progress: Progress = quietly
) -> Study:
    protocol, rules = (
        choose_protocol(options.protocol, dataset.format),
        parse_rules(options.mapping),
    )
    dataset = grouped(dataset, options.group_by) if options.group_by else dataset
    runs = [_run_of(spec, options) for spec in specs]
    sources = [run.model() if run.is_model else Path(run.source) for run in runs]
    candidates, notes = _scorable(dataset, options.split)
    samples = _unseen(candidates, sources)

    # Classes are checked before any inference, since a mismatch would waste it.
    models = [
        _saved(source, dataset, candidates, run) for source, run in zip(sources, runs, strict=True)
    ]
    if options.lenient_mapping:
        rules = [rule for rule in rules if not unknown_names(rule, dataset, models)]
    pair_classes(dataset, models, rules)
    models = [
        predict(source, samples, options.runtime, progress) if isinstance(source, Model) else saved
        for source, saved in zip(sources, models, strict=True)
    ]
    failed = {name: reason for model in models for name, reason in model.failed.items()}
    scored = [sample for sample in samples if sample.name not in failed]
    if not scored:
        raise NadirError(next(iter(failed.values())))
    notes += [note for model in models for note in model.notes]
    results = assess(dataset, scored, models, protocol, rules, options.threshold)
    if not results[0].matches.gt_counts.any():
        raise NadirError(f"The scored images of {dataset.name} have no labelled objects.")
    for model in results:
        if not len(model.matches.boxes) and any(map(len, model.predictions.by_image.values())):
            raise NadirError(
                f"No box of {model.name} has a class of {dataset.name}; map the classes."
            )
    skipped = [*dataset.skipped, *failed.values()]
    return Study(dataset, results, len(candidates) - len(samples), skipped, notes)


def _run_of(spec: str | Run, options: Options) -> Run:
    run = spec if isinstance(spec, Run) else find_run(spec)
    scale = run.scale if options.scale is None else options.scale
    whole_image = run.whole_image or options.whole_image
    classes = options.classes or run.classes
    return replace(run, scale=scale, whole_image=whole_image, classes=classes)


def undetected(dataset: Dataset, runs: Sequence[Run], split: str | None = None) -> int:
    """On how many images `score` would have to run a model."""
    models = [run.model() for run in runs if run.is_model]
    samples = _unseen(_scorable(dataset, split)[0], [*models])
    return sum(not all(is_saved(model, sample) for model in models) for sample in samples)


def _scorable(dataset: Dataset, split: str | None) -> tuple[list[Sample], list[str]]:
    done = [sample for sample in dataset.samples if sample.done]
    split = split or dataset.scored_split
    if not done:
        raise NadirError(f"{dataset.name} has no labelled images; label some and mark them done.")
    samples = [sample for sample in done if split in (None, sample.split)]
    counts = {
        "Not marked done, so not scored": len(dataset.samples) - len(done),
        f"Outside the {split} split, so not scored": len(done) - len(samples),
        "Without a label file, so background": sum(not sample.has_label_file for sample in samples),
    }
    return samples, [f"{fact}: {counted(n, 'image')}." for fact, n in counts.items() if n]


def _unseen(samples: list[Sample], sources: list[Model | Path]) -> list[Sample]:
    """Without the images that either model trained on, whatever they are called now."""
    holders = [source if isinstance(source, Model) else record_of(source) for source in sources]
    seen = {image for holder in holders if holder for image in holder.card.trained_on}
    unseen = [s for s in samples if not (seen and s.path.is_file() and s.content_hash in seen)]
    if not unseen:
        raise NadirError(
            "Every image was used in training, so a score on them would "
            "mislead; use other images, such as VisDrone's test-dev."
        )
    return unseen


def _saved(source: Model | Path, dataset: Dataset, samples: list[Sample], run: Run) -> Predictions:
    """Another tool's predictions; for a model, only its name and classes so far."""
    if isinstance(source, Model):
        return Predictions(source.name, source.card.classes, {})
    return read_predictions(source, dataset, samples, run.classes or None)


def card_score(study: Study) -> dict[str, Any]:
    """What a card records of a study of its model."""
    summary = study.models[0].summary
    return {
        "dataset": study.dataset.name,
        "protocol": study.protocol.name,
        "images": len(study.truth.samples),
        "metrics": summary["metrics"],
        "per_class_AP50": {name: row["AP50"] for name, row in summary["per_class"].items()},
    }

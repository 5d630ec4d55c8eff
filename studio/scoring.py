"""From a dataset and models or prediction files to a study."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from backends.errors import NadirError
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.splits import grouped
from studio.evaluation.pairing import pair_classes, parse_rules, unknown_names
from studio.evaluation.protocols import choose_protocol
from studio.evaluation.study import Study, assess
from studio.inference.predict import is_saved, predict
from studio.progress import Progress, quietly
from studio.results.formats import read_predictions, record_of
from studio.results.predictions import Predictions
from studio.words import counted
from studio.workspace.datasets import open_dataset
from studio.workspace.models import Model, find_model, is_model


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
    scale: float | None = None
    runtime: str = "auto"


def evaluate(dataset: str | Path, model: str | Path, **options: Any) -> Study:
    """Score a model or a set of predictions. See `Options` for the keywords."""
    return score(open_dataset(dataset), [str(model)], Options(**options))


def compare(dataset: str | Path, a: str | Path, b: str | Path, **options: Any) -> Study:
    """Is `b` better than `a`? The answer is the study's `verdict`."""
    return score(open_dataset(dataset), [str(a), str(b)], Options(**options))


def score(
    dataset: Dataset, specs: Sequence[str], options: Options, progress: Progress = quietly
) -> Study:
    protocol, rules = (
        choose_protocol(options.protocol, dataset.format),
        parse_rules(options.mapping),
    )
    dataset = grouped(dataset, options.group_by) if options.group_by else dataset
    sources = [find_model(s).scaled(options.scale) if is_model(s) else Path(s) for s in specs]
    candidates, notes = _scorable(dataset)
    samples = _unseen(candidates, sources)

    # Classes are checked before any inference, since a mismatch would waste it.
    models = [_saved(source, dataset, candidates, options) for source in sources]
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
    assessments = assess(dataset, scored, models, protocol, rules, options.threshold)
    if not assessments[0].matches.census.any():
        raise NadirError(f"The scored images of {dataset.name} have no labelled objects.")
    for model in assessments:
        if not len(model.matches.boxes) and any(map(len, model.predictions.by_image.values())):
            raise NadirError(
                f"No box of {model.name} has a class of {dataset.name}; map the classes."
            )
    skipped = [*dataset.skipped, *failed.values()]
    return Study(dataset, assessments, len(candidates) - len(samples), skipped, notes)


def undetected(dataset: Dataset, specs: Sequence[str], scale: float | None) -> int:
    """On how many images `score` would have to run a model."""
    models = [find_model(spec).scaled(scale) for spec in specs if is_model(spec)]
    samples = _unseen(_scorable(dataset)[0], [*models])
    return sum(not all(is_saved(model, sample) for model in models) for sample in samples)


def _scorable(dataset: Dataset) -> tuple[list[Sample], list[str]]:
    done, split = [sample for sample in dataset.samples if sample.done], dataset.scored_split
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


def _saved(
    source: Model | Path, dataset: Dataset, samples: list[Sample], options: Options
) -> Predictions:
    """Another tool's predictions; for a model, only its name and classes so far."""
    if isinstance(source, Model):
        return Predictions(source.name, source.card.classes, {})
    return read_predictions(source, dataset, samples, options.classes)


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

"""From a dataset and models or prediction files to a study."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from backends.card import Card
from backends.common.errors import NadirError
from studio.common.progress import Progress, quietly, tracked
from studio.common.scales import AUTO, ScaleSetting
from studio.common.words import counted
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.predictions import Predictions
from studio.datasets.splits import grouped
from studio.evaluation.assess import assess
from studio.evaluation.attributes import read_attributes
from studio.evaluation.geometry import ORIENTED, check_geometry, choose_geometry
from studio.evaluation.pairing import Rule, pair_classes, parse_rules, rule_problem
from studio.evaluation.protocols import choose_protocol
from studio.evaluation.result import EvalResult
from studio.evaluation.slices import SIDES
from studio.evaluation.study import Study
from studio.formats.notes import named
from studio.formats.read_predictions import read_predictions, record_of
from studio.workflows.leaks import Leaks, find_leaks
from studio.workspace.archive import unpacked
from studio.workspace.datasets import open_dataset
from studio.workspace.models import Model
from studio.workspace.picture_hashes import saved_hash
from studio.workspace.runs import Run, find_run, named_apart

Spec = str | Path | Run
"""A run, or what finds one: a model, a path, or a stored run's name or id."""
ALL_SPLITS = "all"


@dataclass(frozen=True)
class Options:
    """How to score. `classes`, `scale`, `whole_image` and `thorough` override every run's own."""

    protocol: str | None = None
    """`visdrone`, `dota` or `coco`. By default the dataset's format decides."""
    mapping: str = ""
    """Classes that are to be one, as in `person=pedestrian,people; motorcycle=motor`."""
    lenient_mapping: bool = False
    """Score without a rule that names an unknown class, and say so, in place of refusing."""
    classes: str | None = None
    """The names behind the class numbers in YOLO or COCO predictions."""
    group_by: str | None = None
    threshold: float | None = None
    """The confidence at which errors are counted. By default each model's best F1."""
    split: str | None = None
    """The split to score, or `all`. By default the dataset's own choice."""
    scale: ScaleSetting = None
    """A number, or `auto` to choose one for each image."""
    whole_image: bool = False
    """Letterbox each image into one input, as other tools validate, in place of tiling."""
    runtime: str = "auto"
    classes_of: Mapping[str, str] = field(default_factory=dict, hash=False)
    """`classes` for single runs: by a run's name or group, or by `a` and `b`."""
    thorough: bool = False
    """Fuse a mirrored, enlarged view with the plain one."""
    geometry: str | None = None
    """`oriented` or `hull`. By default oriented, if the labels and all runs are."""
    slice_by: str | Path | Sequence[str | Path] = field(default=(), hash=False)
    """Attributes of images: CSV files, patterns on names, `exif`, `exif:TAG,TAG` or `light`."""


def evaluate(dataset: str | Path, model: Spec, *more: Spec, **options: Any) -> Study:
    """Score models or sets of predictions. See `Options` for the keywords."""
    return score(open_dataset(dataset), [model, *more], Options(**options))


def compare(dataset: str | Path, a: Spec, b: Spec, **options: Any) -> Study:
    """Find whether `b` is better than `a`. The answer is the study's `verdict`."""
    return score(open_dataset(dataset), [a, b], Options(**options))


def score(
    dataset: Dataset, specs: Sequence[Spec], options: Options, progress: Progress = quietly
) -> Study:
    """Score any number of runs on the images that none of them trained on."""
    protocol = choose_protocol(options.protocol, dataset.format)
    check_geometry(options.geometry)
    rules = parse_rules(options.mapping)
    dataset = grouped(dataset, options.group_by) if options.group_by else dataset
    runs = runs_of(specs, options)
    sources = [_source_of(run) for run in runs]
    candidates, notes = scorable(dataset, options.split)
    leaks = find_leaks(candidates, _cards(sources), progress)
    samples = _unseen(leaks)
    attributes = read_attributes(samples, options.slice_by)
    notes += named("Left out as a resized or re-encoded training image", "image", leaks.copies)
    notes += named("Scored without the regions that a model trained on", "image", leaks.partly)

    # Classes are checked before any inference, since a mismatch would waste it.
    models = [
        _saved(run, dataset, candidates, options.geometry)
        for run in tracked(runs, "Reading runs", progress)
    ]
    ignored_rules: list[str] = []
    if options.lenient_mapping:
        rules, ignored_rules = _applicable(rules, dataset, models)
    pair_classes(dataset, models, rules)
    models = [
        _detected(source, samples, options, progress) if isinstance(source, Model) else saved
        for source, saved in zip(sources, models, strict=True)
    ]
    failed = {name: reason for model in models for name, reason in model.failed.items()}
    scored = [sample for sample in samples if sample.name not in failed]
    if not scored:
        raise NadirError(next(iter(failed.values())))
    geometry = choose_geometry(options.geometry, dataset, models)

    def assessed(some: list[Sample]) -> list[EvalResult]:
        return assess(dataset, some, models, protocol, rules, options.threshold, geometry.name)

    results = assessed(scored)
    _check_scorable(dataset, results)
    notes += [*geometry.notes, *_neighbour_notes(leaks, scored, assessed)]
    results = [
        replace(result, numbering=run.classes, key=run.key)
        for result, run in zip(results, runs, strict=True)
    ]
    return Study(
        dataset,
        results,
        left_out=len(candidates) - len(samples),
        skipped=[*dataset.skipped, *failed.values()],
        notes=[*dataset.notes, *notes, *(note for model in models for note in model.notes)],
        ignored_rules=ignored_rules,
        given_attributes=attributes,
    )


def _detected(
    model: Model, samples: list[Sample], options: Options, progress: Progress
) -> Predictions:
    # What inference imports takes longer than scoring saved predictions does.
    from studio.inference.predict import predict

    return predict(model, samples, options.runtime, progress)


def runs_of(specs: Sequence[Spec], options: Options) -> list[Run]:
    """Find each run, give it the options' settings, and name it apart from the others."""
    if options.scale not in (None, AUTO) and options.whole_image:
        raise NadirError("A whole image is fitted into one input; give that or a scale, not both.")
    runs = named_apart([spec if isinstance(spec, Run) else find_run(str(spec)) for spec in specs])
    # A row of a table may itself be called a or b.
    has_sides = len(runs) <= len(SIDES) and not any(run.group in SIDES for run in runs)
    sides = SIDES if has_sides else [""] * len(runs)
    keys = [(side, run.name, run.group) for side, run in zip(sides, runs, strict=False)]
    if unknown := options.classes_of.keys() - {key for own in keys for key in own if key}:
        raise NadirError(f"Classes are given for {min(unknown)}, but no run is called that.")
    given = [next(filter(None, map(options.classes_of.get, own)), None) for own in keys]
    return [_with_options(run, options, own) for run, own in zip(runs, given, strict=True)]


def _with_options(run: Run, options: Options, own_classes: str | None) -> Run:
    if not run.is_model:
        return replace(run, classes=own_classes or options.classes or run.classes)
    run = replace(run, thorough=run.thorough or options.thorough)
    if options.scale is None and not options.whole_image:
        return run
    scale = None if options.scale == AUTO else options.scale
    return replace(run, scale=scale, whole_image=options.whole_image)


def check_mapping(
    dataset: Dataset, runs: Sequence[Run], mapping: str, remembered: str = ""
) -> None:
    """Refuse a mapping that names a class of neither the dataset nor a run.

    A rule that is already `remembered` passes, since it may be for a model that is not chosen now.
    """
    known = parse_rules(remembered)
    if rules := [rule for rule in parse_rules(mapping) if rule not in known]:
        models = [_saved(run, dataset, dataset.samples) for run in runs]
        for rule in rules:
            if problem := rule_problem(rule, dataset, models):
                raise NadirError(problem)


def _applicable(
    rules: list[Rule], dataset: Dataset, models: list[Predictions]
) -> tuple[list[Rule], list[str]]:
    """Return the rules that can be applied, and a sentence for each of the others."""
    kept, ignored = [], []
    for rule in rules:
        if problem := rule_problem(rule, dataset, models):
            ignored.append(f"{rule[0]}={','.join(rule[1:])} is not applied. {problem}")
        else:
            kept.append(rule)
    return kept, ignored


def _check_scorable(dataset: Dataset, results: list[EvalResult]) -> None:
    if not results[0].matches.positives.any():
        raise NadirError(f"The scored images of {dataset.name} have no labelled objects.")
    for model in results:
        if not len(model.matches.boxes) and model.predictions.box_count:
            raise NadirError(
                f"No box of {model.name} has a class of {dataset.name}; map the classes."
            )


def undetected(dataset: Dataset, runs: Sequence[Run], split: str | None = None) -> int:
    """Count the images on which `score` would have to run a model."""
    from studio.inference.predict import is_saved

    models = [run.model() for run in runs if run.is_model]
    # A count must be quick, so it knows only the copies that an earlier score found.
    cards = [model.card for model in models]
    samples = _unseen(find_leaks(scorable(dataset, split)[0], cards, hasher=saved_hash))
    return sum(not all(is_saved(model, sample) for model in models) for sample in samples)


def scorable(dataset: Dataset, chosen_split: str | None) -> tuple[list[Sample], list[str]]:
    """Return the images to score, and a sentence for each reason that others are not."""
    done = [sample for sample in dataset.samples if sample.has_finished_part]
    if not done:
        raise NadirError(
            f"{dataset.name} has no labelled images; label some and mark them done, "
            "or finish a region."
        )
    split = chosen_split or dataset.scored_split or ALL_SPLITS
    samples = [sample for sample in done if split in (ALL_SPLITS, sample.split)]
    if not samples:
        splits = sorted({sample.split for sample in done} - {""})
        raise NadirError(
            f"{dataset.name} has no labelled image in a split called {split}; "
            f"choose {' or '.join([*splits, ALL_SPLITS])}."
        )
    counts = {
        "Not marked done, so not scored": len(dataset.samples) - len(done),
        f"Outside the {split} split, so not scored": len(done) - len(samples),
        "Scored only in their finished regions": sum(not sample.done for sample in samples),
        "Without a label file, so background": sum(not sample.has_label_file for sample in samples),
    }
    return samples, [f"{fact}: {counted(n, 'image')}." for fact, n in counts.items() if n]


def _source_of(run: Run) -> Model | Path:
    return run.model() if run.is_model else unpacked(Path(run.source))


def _cards(sources: list[Model | Path]) -> list[Card]:
    holders = [source if isinstance(source, Model) else record_of(source) for source in sources]
    return [holder.card for holder in holders if holder]


def _unseen(leaks: Leaks) -> list[Sample]:
    if not leaks.unseen:
        copies = ", as it is or as a resized or re-encoded copy" if leaks.copies else ""
        raise NadirError(
            f"Every image was used in training{copies}, so a score on them would "
            "mislead; use images that the model has not seen."
        )
    return leaks.unseen


def _neighbour_notes(
    leaks: Leaks, scored: list[Sample], rescore: Callable[[list[Sample]], list[EvalResult]]
) -> list[str]:
    """Count the scored images that resemble training images, and give the score without them."""
    near = set(leaks.neighbours)
    names = [sample.name for sample in scored if sample.name in near]
    notes = named("Scored, but nearly the same as a training image", "image", names)
    others = [sample for sample in scored if sample.name not in near]
    if names and others:
        scores = {result.name: result.metrics["AP50"] for result in rescore(others)}
        if known := [f"{ap50:.1f} for {name}" for name, ap50 in scores.items() if ap50 is not None]:
            notes[0] += f" AP50 on the other images is {', '.join(known)}."
    return notes


def _saved(
    run: Run, dataset: Dataset, samples: list[Sample], geometry: str | None = None
) -> Predictions:
    """Read another tool's predictions. For a model, give only its name and classes so far."""
    if run.is_model:
        return Predictions(run.name, run.model().card.classes, {})
    path = unpacked(Path(run.source))
    found = read_predictions(path, dataset, samples, run.classes or None, geometry == ORIENTED)
    notes = list(found.notes)
    if run.name != path.stem:
        # The reader knows the predictions only by their file, which many runs call the same.
        notes = [re.sub(rf"^{re.escape(path.name)}(?= )", lambda _: run.name, n) for n in notes]
    if found.card and (made := record_of(path)) and made.settings.left_out:
        notes.append(f"{run.name} was saved without {', '.join(made.settings.left_out)}.")
    return replace(found, name=run.name, notes=notes)


def card_score(study: Study) -> dict[str, Any]:
    """What a card records of a study of its model."""
    summary = study.models[0].summary
    return {
        "dataset": study.dataset.name,
        "protocol": study.protocol.name,
        "geometry": study.geometry,
        "images": len(study.truth.samples),
        "metrics": summary["metrics"],
        "per_class_AP50": {name: row["AP50"] for name, row in summary["per_class"].items()},
    }

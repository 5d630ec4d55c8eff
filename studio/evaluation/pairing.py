"""Pairing a model's classes with a dataset's, by name and never by number."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from backends.common.errors import NadirError
from studio.common.words import counted
from studio.datasets.class_list import present_name
from studio.datasets.dataset import Dataset, normalise_class_name
from studio.datasets.predictions import Predictions

Rule = list[str]
"""Names that are to be one class, which takes the first of them."""


@dataclass(frozen=True)
class Pairing:
    classes: list[str]
    """The classes that are scored."""
    label_ids: list[int]
    model_ids: list[list[int]]
    """For each model, the scored class of each of its own, or -1."""


def parse_rules(text: str) -> list[Rule]:
    """Rules like `person=pedestrian,people`, on lines of their own or between semicolons."""
    rules = []
    for line in filter(str.strip, re.split(r"[;\n]", text)):
        names = [name.strip() for name in re.split(r"[=,]", line)]
        if line.count("=") != 1 or not all(names):
            raise NadirError(
                f"Write a class mapping as person=pedestrian,people, not {line.strip()}."
            )
        rules.append(names)
    return rules


def unknown_names(rule: Rule, dataset: Dataset, models: Sequence[Predictions]) -> list[str]:
    known = set(map(normalise_class_name, _class_names(dataset, models)))
    return [name for name in rule if normalise_class_name(name) not in known]


def rule_problem(rule: Rule, dataset: Dataset, models: Sequence[Predictions]) -> str | None:
    """Say in a sentence why a rule cannot be applied, if it cannot."""
    if not (unknown := unknown_names(rule, dataset, models)):
        return None
    problem = f"The mapping names {unknown[0]}, which is no class of either side"
    if close := get_close_matches(unknown[0], _class_names(dataset, models), 1, 0.75):
        return f"{problem}; the nearest is {close[0]}."
    return f"{problem}."


def _class_names(dataset: Dataset, models: Sequence[Predictions]) -> list[str]:
    of_models = (name for model in models for name in model.classes)
    return [*dataset.classes, *dataset.former_names, *of_models]


def pair_classes(dataset: Dataset, models: Sequence[Predictions], rules: list[Rule]) -> Pairing:
    merged: dict[str, str] = {}
    for given in rules:
        if problem := rule_problem(given, dataset, models):
            raise NadirError(problem)
        rule = [present_name(dataset, name) or name for name in given]
        joined = {
            merged[normalise_class_name(name)]
            for name in rule
            if normalise_class_name(name) in merged
        }
        merged = {key: rule[0] if name in joined else name for key, name in merged.items()}
        merged |= dict.fromkeys(map(normalise_class_name, rule), rule[0])
    # A model keeps the names that the classes had when it was trained.
    merged |= {
        old: merged.get(normalise_class_name(now), now)
        for old, now in dataset.former_names.items()
        if now
    }
    titles = [merged.get(normalise_class_name(name), name) for name in dataset.classes]
    classes = list(dict.fromkeys(titles))
    index = {normalise_class_name(name): i for i, name in enumerate(classes)}
    model_ids = [
        [
            index.get(normalise_class_name(merged.get(normalise_class_name(name), name)), -1)
            for name in model.classes
        ]
        for model in models
    ]
    for model, ids in zip(models, model_ids, strict=True):
        if ids and max(ids) < 0:
            raise NadirError(
                f"No class of {model.name} ({', '.join(model.classes[:3])}, …) is a class of "
                f"{dataset.name} ({', '.join(dataset.classes[:3])}, …); choose a model of those "
                "classes, or map the classes that are the same."
            )
    position = {title: i for i, title in enumerate(classes)}
    return Pairing(classes, [position[title] for title in titles], model_ids)


def _names_by_id(names: list[str], ids: list[int]) -> defaultdict[int, list[str]]:
    found = defaultdict(list)
    for name, scored in zip(names, ids, strict=True):
        found[scored].append(name)
    return found


def describe(pairing: Pairing, dataset: Dataset, model: Predictions, ids: list[int]) -> str:
    """One sentence that shows how a model's classes were paired."""
    same = 0
    mapped = []
    unmatched = []
    of_model = _names_by_id(model.classes, ids)
    of_labels = _names_by_id(dataset.classes, pairing.label_ids)
    for i, name in enumerate(pairing.classes):
        theirs = of_model[i]
        ours = of_labels[i]
        if not theirs:
            unmatched.append(name)
        elif (
            sorted(map(normalise_class_name, theirs))
            == [normalise_class_name(name)]
            == sorted(map(normalise_class_name, ours))
        ):
            same += 1
        else:
            mapped.append(f"{' + '.join(theirs)} → {' + '.join(ours)}")
    parts = [f"{counted(same, 'class')} paired by name", *mapped]
    if unmatched:
        parts.append(f"it has no class for {', '.join(unmatched)}")
    if -1 in ids:
        parts.append(f"{ids.count(-1)} of its classes are not in the dataset")
    return f"{model.name}: {'; '.join(parts)}."

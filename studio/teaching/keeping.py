"""Adding the last round's model to the library."""

from dataclasses import replace
from pathlib import Path

from backends.card import write_card
from studio.datasets.dataset import Dataset
from studio.teaching.rounds import Round, present_classes, weights_of
from studio.workspace.models import add_model, find_model


def model_name(dataset: Dataset) -> str:
    return f"{dataset.name} taught"


def keep_model(dataset: Dataset, last: Round) -> str:
    """Add a round's model under the names that its classes have now, and give its name."""
    kept = find_model(add_model(str(weights_of(dataset, last.number)), model_name(dataset)))
    ids = present_classes(dataset, last)
    names = {
        old: old if i is None else dataset.classes[i]
        for old, i in zip(kept.card.classes, ids, strict=True)
    }
    # Two classes that were merged after the round stay two in its model.
    if len(set(names.values())) == len(names):
        sizes = {names.get(name, name): size for name, size in kept.card.object_sizes.items()}
        card = replace(kept.card, classes=list(names.values()), object_sizes=sizes)
        write_card(card, Path(kept.source).with_suffix(".json"))
    return kept.name

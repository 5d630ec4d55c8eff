"""Which class a number stands for, in the formats that carry numbers only.

Tools count from 0 or from 1 and do not say which. The labels under the boxes often do.
"""

from collections import Counter
from dataclasses import dataclass

from backends.common.errors import NadirError
from studio.datasets.class_list import as_numbered
from studio.datasets.dataset import Dataset, normalise_class_name

Names = dict[int, str]

MIN_HITS = 5
"""Boxes that must lie on labels before those overrule a numbering, or find one from nothing."""
MIN_AGREEMENT = 0.6
MIN_LEAD = 3
"""How many times as many boxes a numbering must get right as the next best."""
REFUTING_HITS = 10
"""A number is not a class if fewer than one in this many of its boxes lie on that class."""
PLACEHOLDER = "placeholder"
"""Roboflow's category 0, which models trained on its exports sometimes report."""


@dataclass(frozen=True)
class Numbering:
    names: Names
    explicit: bool = True
    """False for a bare list, which does not say whether it counts from 0 or from 1."""


@dataclass(frozen=True)
class Evidence:
    """What a set of predictions shows of its own numbering."""

    format: str
    used: set[int]
    hits: Counter[tuple[int, str]]
    """How often a box of a number lies on a label of a class, by its normalised name."""
    like_ultralytics: bool = False

    def fits(self, names: Names) -> bool:
        return self.used <= names.keys()

    def agreement(self, names: Names) -> int:
        pairs = {(n, normalise_class_name(names[n])) for n in self.used if n in names}
        return sum(self.hits[pair] for pair in pairs)

    def leader(self, candidates: list[Names], least: float) -> Names | None:
        """Return the numbering that gets far more boxes right than the others, if any."""
        ranked = sorted(self.distinct(candidates), key=self.agreement, reverse=True)
        best, second, *_ = [*map(self.agreement, ranked), 0, 0]
        return ranked[0] if best >= max(least, MIN_LEAD * second) else None

    def winner(self, candidates: list[Names], least: int) -> Names | None:
        """Return the numbering under which the boxes clearly agree with the labels, if any."""
        best = self.leader(candidates, max(least, MIN_AGREEMENT * self.hits.total()))
        return best if best and not self.refutes(best) else None

    def totals(self) -> Counter[int]:
        """Count each number's boxes that lie on a label of any class."""
        totals: Counter[int] = Counter()
        for (number, _), count in self.hits.items():
            totals[number] += count
        return totals

    def refutes(self, names: Names) -> bool:
        """Whether some number's boxes hardly ever lie on its class, as when the order differs."""
        return any(
            self.hits[number, normalise_class_name(names[number])] < total / REFUTING_HITS
            for number, total in self.totals().items()
            if total >= REFUTING_HITS and names[number] != PLACEHOLDER
        )

    def distinct(self, candidates: list[Names]) -> list[Names]:
        """Keep those that name every number in use, and differ in one of them."""
        kept: dict[tuple[str, ...], Names] = {}
        for names in filter(self.fits, candidates):
            kept.setdefault(tuple(names[number] for number in self.used), names)
        return list(kept.values())


def names_for(evidence: Evidence, dataset: Dataset, given: Numbering | None) -> tuple[Names, str]:
    """Return the name of each number, and a remark that follows the name of the predictions."""
    dataset = as_numbered(dataset)
    if given and (given.explicit or evidence.format == "yolo"):
        return _as_stated(given.names, evidence)
    if given:
        return _from_list(given.names, evidence)
    if not evidence.used:
        return dict(enumerate(dataset.classes)), ""
    own = dict(zip(dataset.class_numbers or [], dataset.classes, strict=False))
    if dataset.format == evidence.format == "yolo":
        return _as_the_dataset(own, evidence)
    if dataset.format == evidence.format == "coco":
        return _against_coco(own, evidence)
    return _across_formats(dataset, evidence)


def shifted(names: Names, by: int) -> Names:
    return {number + by: name for number, name in names.items()}


def _as_stated(names: Names, evidence: Evidence) -> tuple[Names, str]:
    if unnamed := evidence.used - names.keys():
        raise NadirError(
            f"The predictions use class {min(unnamed)}, but the classes run from {min(names)} to "
            f"{max(names)}; give their own numbering with --classes."
        )
    shifts = (shifted(names, 1), shifted(names, -1))
    # Less evidence is needed to warn of a shift than to apply one, and a weak model gives less.
    best = evidence.leader([names, *(own for own in shifts if min(own, default=0) >= 0)], least=1)
    if best and best is not names:
        return names, (
            "has class numbers that look shifted: its boxes fit the labels if they are read as "
            f"{_spelled(best)}. If that is so, give those classes with --classes."
        )
    return names, ""


def _as_the_dataset(own: Names, evidence: Evidence) -> tuple[Names, str]:
    """Take the dataset's numbering, and point out a model whose classes seem in another order."""
    names, remark = _as_stated(own, evidence)
    is_mostly_wrong = evidence.agreement(names) < evidence.hits.total() / 2
    if remark or not (is_mostly_wrong and evidence.refutes(names)):
        return names, remark
    return names, (
        "has boxes that mostly lie on labels of another class. If it numbers its classes "
        "otherwise than the dataset does, give them with --classes."
    )


def _from_list(names: Names, evidence: Evidence) -> tuple[Names, str]:
    candidates = [names, shifted(names, 1)]
    fitting = evidence.distinct(candidates)
    if len(fitting) < 2:
        return _as_stated(next(iter(fitting), names), evidence)
    if best := evidence.winner(candidates, MIN_HITS):
        return best, _decided(best)
    raise NadirError(
        "The class ids could count from 0 or from 1; write --classes as 1=a,2=b or 0=a,1=b."
    )


def _against_coco(own: Names, evidence: Evidence) -> tuple[Names, str]:
    from_zero = dict(enumerate(own.values()))
    padded = {0: PLACEHOLDER} | own
    is_plausible = evidence.fits(own) and not evidence.like_ultralytics
    candidates = [own, padded, from_zero, shifted(from_zero, 1)]
    best = evidence.winner(candidates, MIN_HITS if is_plausible else 1)
    if best is None or best is own:
        return _as_the_dataset(own, evidence)
    if best is padded:
        return best, "has boxes of class 0, which is no class of the dataset."
    return best, (
        f"has class numbers that look shifted against the dataset's, and was read as "
        f"{_spelled(best)}, under which its boxes fit the labels."
    )


def _across_formats(dataset: Dataset, evidence: Evidence) -> tuple[Names, str]:
    """Never pair numbers by guessing: YOLO's 0 to 9 are not VisDrone's 1 to 10."""
    from_zero = dict(enumerate(dataset.classes))
    own = dict(zip(dataset.class_numbers or [], dataset.classes, strict=False)) or from_zero
    candidates = [own, shifted(own, 1), from_zero, shifted(from_zero, 1)]
    # A model's results on a YOLO dataset count through its data.yaml, one way or the other.
    is_related = dataset.format == "yolo"
    best = evidence.winner(candidates, 1 if is_related else MIN_HITS)
    fitting = evidence.distinct(candidates)
    if best is None and is_related and len(fitting) == 1 and not evidence.refutes(fitting[0]):
        return fitting[0], f"was read as {_spelled(fitting[0])}, the only numbering that fits."
    best = best or _reordered(dataset.classes, evidence)
    if best is None:
        raise NadirError(
            f"{evidence.format.upper()} predictions only number their classes; name them with "
            "--classes, as a list, a data.yaml or `visdrone`."
        )
    return best, _decided(best)


def _reordered(classes: list[str], evidence: Evidence) -> Names | None:
    """Find each number's class by the labels alone, since formats such as VOC have no order."""
    spellings = {normalise_class_name(name): name for name in classes}
    totals = evidence.totals()
    names = {
        number: spellings[name]
        for (number, name), count in sorted(evidence.hits.items())
        if count >= max(MIN_HITS, MIN_AGREEMENT * totals[number])
    }
    # Unless all pair off, a class that the model confuses with another could pass for that one.
    numbers = [set(range(first, first + len(classes))) for first in (0, 1)]
    pair_off = evidence.used in numbers and len(set(names.values())) == len(classes)
    return names if pair_off else None


def _decided(names: Names) -> str:
    return f"was read as {_spelled(names)}, under which its boxes fit the labels."


def _spelled(names: Names) -> str:
    pairs = [f"{number}={name}" for number, name in names.items()]
    return ",".join(pairs if len(pairs) <= 12 else [*pairs[:3], "…"])

"""Where each run is weakest and where B differs most, in sentences that survive the search."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from studio.common.words import counted
from studio.evaluation.attributes import OTHERS, UNKNOWN
from studio.evaluation.clips import ALPHA, MIN_CLIPS, Clips, clip_of
from studio.evaluation.columns import Flags, Ints
from studio.evaluation.kernels import IGNORED
from studio.evaluation.result import EvalResult, percent
from studio.evaluation.search import Facet, Slices, difference_p, most_telling, weakness_p
from studio.evaluation.slices import (
    OCCLUSIONS,
    SCALES,
    densities_of,
    found_by,
    occlusion_levels,
    occlusion_title,
    scale_levels,
    wanted_of,
)

SENTENCES = 3
"""At most, for each run and for their difference."""

Groups = Mapping[str, Mapping[str, Flags]]
"""By attribute and then by value, which images have it."""


@dataclass(frozen=True)
class Finding:
    kind: str
    """`weakness` or `difference`."""
    side: str
    """The run that is weak, or that finds more."""
    title: str
    """The objects, in words."""
    where: dict[str, str]
    """Those of `label`, `scale` and `occlusion` that make the slice."""
    attribute: dict[str, str]
    """The attribute of images that is part of it, if any, with its value."""
    images: list[str] | None
    """The images that hold the objects, if an attribute is part of the slice."""
    objects: int
    clips: int
    recall: float | None
    against: float | None
    """In percent: the run's recall on all other objects, or the other run's on these."""
    p_value: float
    """Corrected for the whole search."""
    sentence: str

    @property
    def summary(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "images"}


class Search:
    """One or two runs' recall, searched by class, scale, occlusion and an attribute of images."""

    def __init__(self, sides: Mapping[str, EvalResult], groups: Groups) -> None:
        self._sides = sides
        first = sides["a"]
        matches = first.matches
        self._truth = matches.truth
        self._wanted = wanted_of(first)
        self._image = matches.truth.image[self._wanted]
        self._clips = Clips.of(matches)
        self._found = {side: found_by(model)[self._wanted] for side, model in sides.items()}
        self._occlusion = occlusion_title(matches)
        self._own = [
            Facet("label", matches.truth.classes, matches.truth.labels.class_id[self._wanted]),
            Facet("scale", SCALES, scale_levels(matches.label_shapes)[self._wanted]),
            Facet("occlusion", OCCLUSIONS, occlusion_levels(matches)[self._wanted]),
        ]
        self._density = self._facet("density", densities_of(matches))
        of_images = [self._density, *(self._facet(name, own) for name, own in groups.items())]
        self._slices = Slices(self._own, of_images, self._clips.group[self._image])
        # Each run's weaknesses and their difference share the chance of a false finding.
        self._searches = 2 * len(sides) - 1
        self.findings = list(self._find()) if self._clips.count >= MIN_CLIPS else []

    @property
    def searched(self) -> int:
        return len(self._slices)

    @property
    def sentences(self) -> list[str]:
        """Give the findings, and say what was searched for and not found."""
        if self._clips.count < MIN_CLIPS:
            return [f"Too few clips to search for weak slices: that needs {MIN_CLIPS}."]
        sentences = [finding.sentence for finding in self.findings]
        kinds = {finding.kind for finding in self.findings}
        if "weakness" not in kinds:
            sentences.append("No slice is weaker than the rest by more than chance could explain.")
        if "difference" not in kinds and len(self._sides) == 2:
            sentences.append("No slice stands out as one where the two runs differ beyond chance.")
        scope = f"{counted(self.searched, 'slice')} in {counted(self._clips.count, 'clip')}"
        return [*sentences, f"This allows for a search of {scope}, by recall at the threshold."]

    def _facet(self, name: str, groups: Mapping[str, Flags]) -> Facet:
        return Facet(name, list(groups), np.argmax(list(groups.values()), axis=0)[self._image])

    def _find(self) -> Iterator[Finding]:
        if len(self._slices):
            if len(self._sides) == 2:
                yield from self._differences()
            for side in self._sides:
                yield from self._weaknesses(side)

    def _weaknesses(self, side: str) -> Iterator[Finding]:
        found = self._found[side]
        name = self._sides[side].name
        p_values = self._searches * weakness_p(self._slices, found)
        signs = np.where(p_values <= ALPHA, -1.0, 0.0)
        for place, index in enumerate(most_telling(self._slices, found, signs, SENTENCES)):
            members = self._slices.members(index)
            recalls = (found[members].mean(), found[~members].mean())
            claim = "also weak" if place else "most clearly weak"
            sentence = (
                f"{name} is {claim} on {self._title(index)}: "
                f"it finds {recalls[0]:.0%} of these {members.sum():,}, "
                f"and {recalls[1]:.0%} of all others."
            )
            yield self._finding("weakness", side, index, recalls, p_values[index], sentence)

    def _differences(self) -> Iterator[Finding]:
        a, b = self._sides.values()
        gain = self._found["b"].astype(int) - self._found["a"]
        # A lower threshold finds more in every clip, so a gain must also hold at equal counts.
        equal_a, equal_b = _found_at_equal_counts(a, b, self._clips.group)
        equal_gain = (equal_b.astype(int) - equal_a)[self._wanted]
        p_own, sign_own = difference_p(self._slices, gain)
        p_equal, sign_equal = difference_p(self._slices, equal_gain)
        p_values = self._searches * np.maximum(p_own, p_equal)
        agree = (sign_own == sign_equal) & (sign_own == np.sign(self._slices.sums(gain)))
        signs = sign_own * (agree & (p_values <= ALPHA))
        for place, index in enumerate(most_telling(self._slices, gain, signs, SENTENCES)):
            members = self._slices.members(index)
            recall_a, recall_b = (found[members].mean() for found in self._found.values())
            is_gain = signs[index] > 0
            verb = "gains" if is_gain else "loses"
            claim = f"also {verb}" if place else f"{verb} most clearly"
            sentence = (
                f"{b.name} {claim} on {self._title(index)}: "
                f"it finds {recall_b:.0%} of these {members.sum():,}, and {a.name} {recall_a:.0%}."
            )
            recalls = (max(recall_a, recall_b), min(recall_a, recall_b))
            side = "b" if is_gain else "a"
            yield self._finding("difference", side, index, recalls, p_values[index], sentence)

    def _parts(self, index: int) -> tuple[dict[str, str], tuple[Facet, str] | None]:
        """Split a slice into what it asks of objects, and what it asks of their images."""
        own = {}
        of_images = None
        for facet, value in self._slices.where(index):
            if any(facet is each for each in self._own):
                own[facet.name] = value
            else:
                of_images = (facet, value)
        return own, of_images

    def _title(self, index: int) -> str:
        own, of_images = self._parts(index)
        words = [f"{own['label']} objects" if "label" in own else "objects"]
        if scale := own.get("scale"):
            words.append(scale if scale.startswith("under") else f"of {scale}")
        if level := own.get("occlusion"):
            words.append(f"with {'no' if level == 'none' else level} {self._occlusion}")
        if of_images and of_images[0] is self._density:
            words.append(f"in {of_images[1]} images")
        elif of_images:
            value = {UNKNOWN: "unknown", OTHERS: "a rare value"}.get(of_images[1], of_images[1])
            words.append(f"where {of_images[0].name} is {value}")
        return " ".join(words)

    def _finding(
        self,
        kind: str,
        side: str,
        index: int,
        recalls: tuple[float, float],
        p_value: float,
        sentence: str,
    ) -> Finding:
        own, of_images = self._parts(index)
        images = np.unique(self._image[self._slices.members(index)])
        samples = [self._truth.samples[image] for image in images]
        return Finding(
            kind,
            side,
            self._title(index),
            where=own,
            attribute={of_images[0].name: of_images[1]} if of_images else {},
            images=[sample.name for sample in samples] if of_images else None,
            objects=int(self._slices.sizes_by_clip[index].sum()),
            clips=len(set(map(clip_of, samples))),
            recall=percent(recalls[0]),
            against=percent(recalls[1]),
            p_value=round(float(p_value), 4),
            sentence=sentence,
        )


def _found_at_equal_counts(a: EvalResult, b: EvalResult, clip: Ints) -> list[Flags]:
    """Mark the labels that each run finds when both show equally many boxes in each clip."""
    judged = [np.flatnonzero(model.matches.outcome[0] != IGNORED) for model in (a, b)]
    shown = np.zeros(clip.max() + 1)
    for model, rows in zip((a, b), judged, strict=True):
        boxes = model.matches.boxes
        above = boxes.score[rows] >= model.threshold
        shown += np.bincount(clip[boxes.image[rows]], above, len(shown))
    counts = np.ceil(shown / 2).astype(int)
    return [_found_by_best(m, rows, clip, counts) for m, rows in zip((a, b), judged, strict=True)]


def _found_by_best(model: EvalResult, rows: Ints, clip: Ints, counts: Ints) -> Flags:
    """Mark the labels that the best `counts` of some boxes in each clip find, with their ties."""
    matches = model.matches
    own_clip = clip[matches.boxes.image].astype(np.int16)
    by_clip = rows[np.argsort(own_clip[rows], kind="stable")]
    ends = np.bincount(own_clip[rows], minlength=len(counts)).cumsum()
    thresholds = np.full(len(counts), np.inf)
    for i, scores in enumerate(np.split(matches.boxes.score[by_clip], ends[:-1])):
        if count := min(counts[i], len(scores)):
            thresholds[i] = np.partition(scores, -count)[-count]
    return found_by(model, thresholds[own_clip])

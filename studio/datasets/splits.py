"""Dividing a dataset by clip, so that no scene is on both sides."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from backends.common.errors import NadirError
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.finished import Box, centred_in, without


def choose_clips(samples: list[Sample], share: float) -> list[str]:
    """That share of the clips, at least one and never all. Adding clips changes few choices."""
    clips = {sample.clip for sample in samples}
    count = min(max(round(share * len(clips)), 1), len(clips) - 1) if share > 0 else 0
    return sorted(sorted(clips, key=lambda clip: hashlib.sha256(clip.encode()).digest())[:count])


def finished_parts(samples: list[Sample]) -> list[Sample]:
    """Select what is completely labelled. In a lone unfinished clip, each region is a clip."""
    parts = [sample for sample in samples if sample.has_finished_part]
    if len({part.clip for part in parts}) > 1 or any(part.done for part in parts):
        return parts
    return [_alone(part, group) for part in parts for group in _overlapping(part.finished)]


def _overlapping(regions: Sequence[Box]) -> list[list[Box]]:
    """Group the regions that share ground, of which none may be scored if one is trained on."""
    groups: list[list[Box]] = []
    for region in regions:
        met = [group for group in groups if without([region], group) != [region]]
        groups = [group for group in groups if group not in met]
        groups.append([*chain(*met), region])
    return groups


def _alone(sample: Sample, regions: list[Box]) -> Sample:
    others = [other for other in sample.finished if other not in regions]
    negatives = np.array(sample.negatives).reshape(-1, 4)
    return replace(
        sample,
        finished=regions,
        negatives=negatives[~centred_in(negatives, others)].tolist(),
        group="{}@{:.0f}_{:.0f}_{:.0f}_{:.0f}".format(sample.name, *regions[0]),
    )


def grouped(dataset: Dataset, rule: str) -> Dataset:
    """Make clips by `folder`, by `image`, or by what a regular expression finds in each name."""
    named = {"folder": r"^(.*/|)", "image": r".*"}
    try:
        pattern = re.compile(named.get(rule, rule))
    except re.error as error:
        raise NadirError(f"{rule} is not `folder`, `image` or a pattern: {error}.") from None
    samples = []
    for sample in dataset.samples:
        if not (found := pattern.search(sample.name)):
            raise NadirError(f"The pattern {rule} finds no clip in {sample.name}.")
        samples.append(replace(sample, group=found[1 if pattern.groups else 0] or "."))
    return replace(dataset, samples=samples)

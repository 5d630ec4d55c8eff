"""Dividing a dataset by clip, so that no scene is on both sides."""

import hashlib
import re
from dataclasses import replace

from backends.common.errors import NadirError
from studio.datasets.dataset import Dataset, Sample


def choose_clips(samples: list[Sample], share: float) -> list[str]:
    """That share of the clips, at least one and never all. Adding clips changes few choices."""
    clips = {sample.clip for sample in samples}
    count = min(max(round(share * len(clips)), 1), len(clips) - 1) if share > 0 else 0
    return sorted(sorted(clips, key=lambda clip: hashlib.sha256(clip.encode()).digest())[:count])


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

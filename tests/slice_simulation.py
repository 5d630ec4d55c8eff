"""Made-up clips with varied objects and weather, for testing the search for weak slices."""

from dataclasses import replace

import numpy as np

from studio.datasets.labels import Role
from studio.evaluation.attributes import Attribute
from tests.helpers import dataset_of, study_of

CLASSES = ("car", "van", "person", "bus")
SIDES = np.array([6, 12, 24, 48])


def trial(seed, clip_sizes, skill=0.5, planted=0.0, objects=16):
    """Two runs of equal skill, but that B has `planted` less on 8-16 px objects at night.

    A clip is hard for both runs, suits each by chance, and gives each its own false alarms.
    """
    random = np.random.default_rng(seed)
    clips = np.repeat(np.arange(len(clip_sizes)), clip_sizes)
    shape = (len(clips), objects)
    side = random.choice(SIDES, shape)
    class_id = random.choice(len(CLASSES), shape, p=[0.55, 0.25, 0.15, 0.05])
    occlusion = random.choice(3, shape, p=[0.5, 0.4, 0.1])
    left = np.broadcast_to(60 * np.arange(objects), shape)
    xyxy = np.stack([left, 0 * left, left + side, side], axis=-1)
    elsewhere = xyxy + np.array([0, 300, 0, 300])
    labels = [
        [(box, c, Role.OBJECT, o) for box, c, o in zip(*image, strict=True)]
        for image in zip(xyxy.tolist(), class_id.tolist(), occlusion.tolist(), strict=True)
    ]
    night = (random.permutation(len(clip_sizes)) % 2 == 1)[clips]

    def by_clip(spread):
        return random.normal(0, spread, len(clip_sizes))[clips, None]

    shared = skill + by_clip(0.5) + random.normal(0, 0.7, shape)
    runs = []
    for loss in (0, planted):
        ease = shared + by_clip(0.3) - loss * (night[:, None] & (side == 12))
        # What a run cannot see it misses at any threshold.
        seen = ease + random.normal(0, 0.7, shape) > 0
        real = np.dstack([xyxy, random.normal(ease + 1, 1), class_id])
        false = np.dstack([elsewhere, random.normal(by_clip(0.5), 1, shape), class_id])
        runs.append([np.vstack([r[s], f]) for r, s, f in zip(real, seen, false, strict=True)])
    dataset = dataset_of(labels, CLASSES, clips=clips.tolist())
    names = [sample.name for sample in dataset.samples]
    attributes = [
        Attribute("night", dict(zip(names, np.where(night, "yes", "no").tolist(), strict=True))),
        Attribute("altitude", dict(zip(names, by_clip(30)[:, 0].tolist(), strict=True))),
    ]
    return replace(study_of(dataset, *runs), given_attributes=attributes)


def finds_the_planted(study):
    """Whether B's loss and B's weakness are each said to be on exactly the planted objects."""
    said = {
        (finding.kind, finding.side)
        for finding in study.findings
        if (finding.where, finding.attribute) == ({"scale": "8-16 px"}, {"night": "yes"})
    }
    return ("difference", "a") in said, ("weakness", "b") in said

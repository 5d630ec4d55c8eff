"""Made-up scenes and detectors of known skill, for testing the statistics."""

import numpy as np

from backends.common.detections import detections_of
from studio.datasets.labels import Role
from studio.datasets.predictions import Predictions
from studio.evaluation.leaderboard import rank_rows
from studio.evaluation.protocols import COCO
from studio.evaluation.study import Study, assess
from tests.helpers import dataset_of

HOLDOUT_CLIPS = [1, 1, 1, 1, 2, 2, 3, 4, 4, 6, 8, 8, 11, 18, 27, 35]
"""Images in each. They are worth 6.7 equal clips."""


def scenes(clip_sizes, objects=12):
    clips = np.repeat(np.arange(len(clip_sizes)), clip_sizes).tolist()
    rows = [([40 * i, 0, 40 * i + 20, 20], i % 2) for i in range(objects)]
    return dataset_of(
        [[*rows, ([0, 300, 200, 400], -1, Role.REGION)]] * len(clips), clips=clips
    ), clips


def detector(dataset, clips, skill, random, clip_spread=0.5):
    """Each clip suits a detector by chance, which is what makes frames of one clip correlated."""
    luck, images = random.normal(skill, clip_spread, max(clips) + 1), []
    for sample, clip in zip(dataset.samples, clips, strict=True):
        objects = sample.labels.objects
        count = len(objects)
        real = np.column_stack(
            [
                objects.xyxy + random.normal(0, 1.2, (count, 4)),
                random.normal(luck[clip], 1, count),
                objects.class_id,
            ]
        )
        false = np.column_stack(
            [
                objects.xyxy + np.array([0, 310, 0, 310]),
                random.normal(0, 1, count),
                objects.class_id,
            ]
        )
        images.append(np.vstack([real[random.random(count) < 0.85], false]))
    return images


def board_of(dataset, rows, protocol=COCO):
    """The table of some rows, each a name with its seeds' detections."""
    runs = [
        Predictions(
            f"{name} {i}",
            dataset.classes,
            {s.name: detections_of(own) for s, own in zip(dataset.samples, found, strict=True)},
        )
        for name, seeds in rows.items()
        for i, found in enumerate(seeds)
    ]
    study = Study(dataset, assess(dataset, dataset.samples, runs, protocol, []), 0, [], [])
    return rank_rows(study, [name for name, seeds in rows.items() for _ in seeds])


def simulated_verdicts(gains, trials, seeds, seed_spread, method_spread, sizes=HOLDOUT_CLIPS):
    """For each trial, the verdicts of methods that have these gains in skill over a baseline.

    A seed's luck holds in every clip, and a method's luck in one clip holds for all its seeds.
    """
    dataset, clips = scenes(sizes)
    for trial in range(trials):
        random = np.random.default_rng(trial)
        rows = {}
        for i, gain in enumerate([0, *gains]):
            suits = random.normal(0.5 + gain, method_spread, len(sizes))
            skills = [suits + luck for luck in random.normal(0, seed_spread, seeds)]
            rows[f"method {i}"] = [detector(dataset, clips, each, random, 0.1) for each in skills]
        yield [row.verdict for row in board_of(dataset, rows).rows[1:]]

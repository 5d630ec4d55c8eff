"""Boxes that may be objects like the examples, with the evidence for each.

Peaks of similarity find any class, but only guess at sizes. The detector fits its boxes well, but
only on what it knows. How well it found the examples decides between the two.
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit, softmax

from backends.common.box_ops import (
    Array,
    corners_to_xyxy,
    cxcywh_to_xyxy,
    xyxy_centres,
    xyxy_iou,
    xyxy_sides,
)
from backends.common.nms import nms
from backends.common.xywhr import xywhr_to_corners
from backends.detector import Pixels
from studio.assist.edges import fit_to_edges
from studio.assist.encoder import CELL, Encoded
from studio.assist.matching import Matcher, peaks
from studio.assist.orientation import oriented_within
from studio.media.picture import Photo

MOST_PEAKS = 2500
MOST_DETECTED = 1200
LEAST_DETECTED = 0.02
LEAST_PEAK_SHARE = 0.2
SAME_BOX_IOU = 0.55
SHAPE_SOFTNESS = 0.06
NEIGHBOURS = 6
LEAST_FITTED_LOGIT = -3.0
WEAKEST_MATCH = 0.22
"""Similarities count against the best matches, but in an image without any, against this."""


class Candidates(NamedTuple):
    xyxy: Array
    xywhr: Array
    descriptors: Array
    """Of unit length."""
    logits: Array


class Detected(NamedTuple):
    """One box for each of the detector's clusters."""

    xyxy: Array
    scores: Array
    kinship: Array
    """About 1 where the detector gives the classes that it gives the examples."""
    trust: float
    """From 0 to 1, for how surely it found the examples."""


def find_candidates(
    pixels: Pixels, encoded: Encoded, matcher: Matcher, shapes: Array, examples: Array
) -> Candidates:
    """Propose and score boxes. `shapes` are the views', and `examples` are xyxy in these pixels."""
    similarity = matcher.similarity()
    places, centres = peaks(similarity, MOST_PEAKS)
    heights = similarity[*places.T]
    count = max(1, int((heights > LEAST_PEAK_SHARE * heights[:10].median()).sum()))
    detected = _detected(encoded, examples)
    cells = (xyxy_centres(detected.xyxy)[:, ::-1] / CELL).round()
    cells = cells.clip(0, np.array(similarity.shape) - 1).astype(int)
    places = torch.cat([places[:count], torch.from_numpy(cells)])
    descriptors = matcher.descriptors(places)
    sides, turned = _likely_shapes(matcher.by_view(descriptors).numpy(), shapes)
    peak_centres = centres[:count].numpy()
    xyxy = np.vstack([cxcywh_to_xyxy(np.hstack([peak_centres, sides[:count]])), detected.xyxy])
    xywhr = np.vstack(
        [np.hstack([peak_centres, turned[:count]]), oriented_within(Photo(pixels), detected.xyxy)]
    )
    unit = torch.nn.functional.normalize(descriptors).numpy()
    misfit = np.abs(np.log(xyxy_sides(xyxy).clip(1) / sides)).sum(1)
    by_looks = _logits_by_looks(xyxy, unit, similarity[*places.T].numpy(), examples) - misfit / 2
    guessed = _hulls(xywhr)
    for index in np.flatnonzero(by_looks[:count] > LEAST_FITTED_LOGIT):
        xywhr[index], clarity = fit_to_edges(pixels, xywhr[index])
        by_looks[index] += 1.5 * clarity
    xyxy += _hulls(xywhr) - guessed
    share = expit(8 * (detected.trust - 0.5))
    logits = share * _logits_by_detector(xyxy[:count], detected) + (1 - share) * by_looks
    return Candidates(xyxy, xywhr, unit, logits)


def _hulls(xywhr: Array) -> Array:
    return corners_to_xyxy(xywhr_to_corners(xywhr))


def _likely_shapes(by_view: Array, shapes: Array) -> tuple[Array, Array]:
    """Average the best views' shapes. Gives upright sides, and oriented sides with the turn."""
    weights = softmax(by_view / SHAPE_SOFTNESS, axis=1)
    hulls = _hulls(np.pad(shapes, [(0, 0), (2, 0)]))
    lengthwise = shapes[:, 2] + np.pi / 2 * (shapes[:, 1] > shapes[:, 0])
    long_first = -np.sort(-shapes[:, :2])
    # A square looks the same after a quarter turn, and an oblong after a half.
    folds = 4 if np.median(long_first[:, 0] / long_first[:, 1]) < 1.3 else 2
    turns = np.angle(weights @ np.exp(1j * folds * lengthwise)) / folds
    oriented = np.column_stack([np.exp(weights @ np.log(long_first)), turns])
    return np.exp(weights @ np.log(xyxy_sides(hulls))), oriented


def _detected(encoded: Encoded, examples: Array) -> Detected:
    scores = encoded.scores.sum(1)
    sure = scores > LEAST_DETECTED / 2
    xyxy, scores, classes = encoded.xyxy[sure], scores[sure], encoded.scores[sure]
    classes = classes / scores[:, None]
    on_examples = (xyxy_iou(examples[:, None], xyxy) > 0.5) * scores
    found = on_examples.max(1, initial=0)
    expected = (found / (on_examples.sum(1) + 1e-9)) @ on_examples @ classes + 1e-3
    expected /= expected.sum()
    best = nms(xyxy, scores, np.zeros(len(scores), int), SAME_BOX_IOU)[:MOST_DETECTED]
    best = best[scores[best] > LEAST_DETECTED]
    voted = np.zeros((len(best), 4))
    kinship = np.zeros(len(best))
    for row, box in enumerate(xyxy[best]):
        near = np.flatnonzero((xyxy[:, 0] < box[2]) & (xyxy[:, 2] > box[0]))
        overlaps = xyxy_iou(box, xyxy[near])
        votes = (overlaps > SAME_BOX_IOU) * overlaps * scores[near]
        votes /= votes.sum() + 1e-12
        voted[row] = votes @ xyxy[near]
        kinship[row] = votes @ classes[near] @ expected / (expected @ expected)
    return Detected(voted, scores[best], kinship, float(np.sqrt(found).mean()))


def _logits_by_looks(xyxy: Array, descriptors: Array, similarity: Array, examples: Array) -> Array:
    """Score each box by its similarity, and by that of the other boxes which it resembles most.

    So an object that is unlike the examples is still found through those that lie between.
    """
    single = xyxy.astype(np.float32)
    others = np.flatnonzero(xyxy_iou(xyxy[:, None], examples).max(1) < 0.3)
    best = others[nms(xyxy[others], similarity[others], np.zeros(len(others), int), 0.3)[:3]]
    relative = similarity / max(similarity[best].sum() / 3, WEAKEST_MATCH)
    resemblance = descriptors @ descriptors.T
    for row, box in enumerate(single):
        resemblance[row, xyxy_iou(box, single) > 0.1] = -1
    top = torch.from_numpy(resemblance).topk(min(NEIGHBOURS, len(xyxy)))
    through_others = (softmax(10 * top.values.numpy(), axis=1) * relative[top.indices.numpy()]).sum(
        1
    )
    return np.asarray(10 * (0.6 * relative + 0.4 * through_others - 0.6))


def _logits_by_detector(peak_boxes: Array, detected: Detected) -> Array:
    """Score the peaks, then the detector's boxes. A peak borrows from the box that it lies on."""
    scores = np.append(detected.scores, 0)
    own = 1.5 * (np.log(scores + 0.01) + np.log(np.append(detected.kinship, 0.5) + 0.05)) + 2.5
    overlaps = xyxy_iou(peak_boxes[:, None], detected.xyxy)
    support = np.pad((overlaps > 0.4) * overlaps * detected.scores, [(0, 0), (0, 1)])
    support[:, -1] = 1e-9
    return np.concatenate([own[support.argmax(1)] - 1, own[:-1]])

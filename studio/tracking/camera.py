"""Where the ground is in each frame of a camera that pans, turns, tilts and zooms.

Each frame is registered to a keyframe and not to the frame before, so errors add up only when the
camera moves on to new ground. A pose is a 3×3 homography from the ground to a frame's pixels, and
ground coordinates are the first frame's pixels.
"""

from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from backends.detector import Pixels

Array = NDArray[Any]

WORKING_SIDE = 480
NOISE = 2.0
"""In grey levels."""
MOST_POINTS = 120
FEWEST_POINTS = 10
INLIER_ERROR = 1.0
"""In working pixels, as is the next."""
SIMILARITY_ERROR = 0.25
"""A similarity that fits this well is preferred, since a homography's tilt drifts in a chain."""
RENEW_BELOW = 0.45
"""The share of a keyframe's points that must still be found."""
RETURN_FROM = 0.65
"""The share of an earlier keyframe's points from which it is used again."""
MOST_RETURNS = 3
"""How many earlier keyframes are tried for one frame."""
MOST_ZOOM = 1.4
MOST_KEYFRAMES = 100


def project(pose: Array, points: ArrayLike) -> Array:
    """Move (..., 2) points by one homography, or by (..., 3, 3) with one for each point."""
    moved = (pose[..., :2] @ np.asarray(points, dtype=np.float64)[..., None])[..., 0] + pose[..., 2]
    return moved[..., :2] / moved[..., 2:]


def zoom_at(pose: Array, points: ArrayLike) -> Array:
    """Return by how much a homography enlarges lengths at each point."""
    depth = (pose[..., 2, :2] * points).sum(-1) + pose[..., 2, 2]
    return np.sqrt(np.abs(np.linalg.det(pose) / depth**3))


@dataclass(frozen=True, eq=False)
class Keyframe:
    grey: Pixels
    points: Array
    pose: Array
    """From the ground to `grey`."""


class Registration(NamedTuple):
    pose: Array
    share: float
    """How many of the keyframe's points were found."""


class CameraMotion:
    def __init__(self) -> None:
        self.pose = np.eye(3)
        """From the ground to the latest frame."""
        self.is_lost = False
        """The latest frame matched no keyframe, so the camera is taken to have held still."""
        self._keyframes: list[Keyframe] = []
        self._keyframe: Keyframe | None = None

    def update(self, pixels: Pixels, objects: Array) -> Array:
        """Return the homography from the last frame to this one. `objects` are boxes to ignore."""
        grey, shrink = _shrunk(pixels)
        before = shrink @ self.pose
        found = self._locate(grey, before)
        self.is_lost = self._keyframe is not None and found is None
        pose = found.pose if found else before
        enlarge = np.linalg.inv(shrink)
        motion = enlarge @ pose @ np.linalg.inv(self.pose)
        if not (found and found.share >= RENEW_BELOW):
            pose = self._renew(grey, pose, project(shrink, objects.reshape(-1, 2, 2)))
        self.pose = enlarge @ pose / np.cbrt(np.linalg.det(enlarge @ pose))
        return np.asarray(motion)

    def _locate(self, grey: Pixels, guess: Array) -> Registration | None:
        """Register a frame near a guess, or after a jolt or a blank frame, wherever it matches."""
        if self._keyframe is None:
            return None
        if found := _register(self._keyframe, grey, guess):
            return found
        for keyframe in dict.fromkeys([self._keyframe, *self._keyframes[-1:]]):
            pose = _matched_pose(keyframe, grey)
            if pose is not None and (found := _register(keyframe, grey, pose)):
                self._keyframe = keyframe
                return found
        return None

    def _renew(self, grey: Pixels, pose: Array, objects: Array) -> Array:
        """Change to the oldest keyframe that shows this ground, or else to this frame."""
        others = (each for each in self._keyframes if each is not self._keyframe)
        in_view = (each for each in others if _visible(each, grey, pose).mean() >= RETURN_FROM)
        for keyframe in islice(in_view, MOST_RETURNS):
            found = _register(keyframe, grey, pose)
            if found and found.share >= RETURN_FROM:
                self._keyframe = keyframe
                self.is_lost = False
                return found.pose
        self._keyframe = Keyframe(grey, _ground_points(grey, objects), pose)
        if len(self._keyframe.points) >= FEWEST_POINTS and not self.is_lost:
            self._keyframes.append(self._keyframe)
        if len(self._keyframes) > MOST_KEYFRAMES:
            del self._keyframes[1::2]
        return pose


def _shrunk(pixels: Pixels) -> tuple[Pixels, Array]:
    """Return a small grey copy, and the homography onto OpenCV's coordinates in it."""
    size = np.array(pixels.shape[1::-1])
    small = np.ceil(size * min(1.0, WORKING_SIDE / size.max())).astype(int)
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    grey = cv2.resize(grey, small.tolist(), interpolation=cv2.INTER_AREA)
    shrink = np.diag([*small / size, 1.0])
    # OpenCV puts whole numbers at pixels' centres, and boxes put them at their corners.
    shrink[:2, 2] = -0.5
    return _texture(np.asarray(grey)), shrink


def _texture(grey: Pixels) -> Pixels:
    """Even out brightness and contrast.

    Then a change of exposure is no motion, and a passing car does not outweigh the asphalt.
    """
    detail = cv2.subtract(grey, cv2.blur(grey, (15, 15)), dtype=cv2.CV_32F)
    contrast = cv2.blur(np.abs(detail), (15, 15)) + NOISE
    return np.asarray(128 + 40 * detail / contrast).round().clip(0, 255).astype(np.uint8)


def _ground_points(grey: Pixels, objects: Array) -> Array:
    """Find corners that are spread over the frame, and lie on no object."""
    mask = np.full_like(grey, 255)
    for (left, top), (right, bottom) in (objects + np.array([[-4], [5]])).clip(0).astype(int):
        mask[top:bottom, left:right] = 0
    points = cv2.goodFeaturesToTrack(grey, MOST_POINTS, 0.01, max(grey.shape) / 24, mask=mask)
    return np.empty((0, 2), np.float32) if points is None else points.reshape(-1, 2)


def _visible(keyframe: Keyframe, grey: Pixels, pose: Array) -> Array:
    expected = project(pose @ np.linalg.inv(keyframe.pose), keyframe.points)
    return np.asarray(((expected > 4) & (expected < np.array(grey.shape[::-1]) - 5)).all(1))


def _matched_pose(keyframe: Keyframe, grey: Pixels) -> Array | None:
    """Estimate a pose roughly from ORB features, which need no guess."""
    if len(keyframe.points) < FEWEST_POINTS:
        return None
    orb = cv2.ORB.create(1000, nlevels=3, edgeThreshold=16)
    old, old_features = orb.detectAndCompute(keyframe.grey, None)
    new, new_features = orb.detectAndCompute(grey, None)
    if min(len(old), len(new)) < FEWEST_POINTS:
        return None
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(old_features, new_features)
    if len(matches) < FEWEST_POINTS:
        return None
    before = np.array([old[match.queryIdx].pt for match in matches])
    after = np.array([new[match.trainIdx].pt for match in matches])
    affine, mask = cv2.estimateAffinePartial2D(before, after)
    if affine is None or mask.sum() < FEWEST_POINTS:
        return None
    return np.asarray(np.vstack([affine, [0, 0, 1]]) @ keyframe.pose)


def _register(keyframe: Keyframe, grey: Pixels, guess: Array) -> Registration | None:
    points = keyframe.points[_visible(keyframe, grey, guess)]
    if len(points) < FEWEST_POINTS:
        return None
    # Optical flow follows only shifts, so the turn and zoom that are known are undone first.
    warp = guess @ np.linalg.inv(keyframe.pose)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    aligned = cv2.warpPerspective(
        grey, warp, keyframe.grey.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    after, status, _ = cv2.calcOpticalFlowPyrLK(
        keyframe.grey, aligned, points, points.copy(), winSize=(15, 15)
    )
    followed = status.ravel() == 1
    fitted = _fit(points[followed], project(warp, after[followed]))
    if fitted is None or fitted[1] < len(points) / 4:
        return None
    matrix, inliers = fitted
    zoom = zoom_at(matrix, points.mean(0))
    if not MOST_ZOOM**-4 < zoom < MOST_ZOOM**4:
        return None
    share = inliers / len(keyframe.points) if 1 / MOST_ZOOM < zoom < MOST_ZOOM else 0.0
    return Registration(matrix @ keyframe.pose, share)


def _fit(before: Array, after: Array) -> tuple[Array, int] | None:
    """Return the homography that most points follow, and how many do."""
    if len(before) < FEWEST_POINTS:
        return None
    homography, mask = cv2.findHomography(before, after, cv2.RANSAC, INLIER_ERROR, maxIters=300)
    if homography is None or mask.sum() < FEWEST_POINTS:
        return None
    before = before[mask.ravel() == 1]
    after = after[mask.ravel() == 1]
    affine, _ = cv2.estimateAffinePartial2D(before, after, ransacReprojThreshold=INLIER_ERROR)
    if affine is not None:
        similarity = np.vstack([affine, [0, 0, 1]])
        apart = np.linalg.norm(project(similarity, before) - project(homography, before), axis=1)
        if apart.mean() < SIMILARITY_ERROR:
            return similarity, len(before)
    return homography, len(before)

"""Photograph a street from a drone's height, and label what the picture shows."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from backends.detector import Pixels
from studio.datasets.labels import Label, Labels
from studio.formats import visdrone
from studio.synthetic.shapes import Points, Random, Thing
from studio.synthetic.street import PIXELS_PER_METRE, REACH, Texture, paint_ground, populate

SIZE = (1360, 765)
OVERSAMPLE = 2
CANVAS = (SIZE[0] * OVERSAMPLE, SIZE[1] * OVERSAMPLE)
MIN_VISIBLE_SHARE = 0.2


class Camera:
    def __init__(self, random: Random):
        yaw, pitch = random.uniform(0, 2 * np.pi), np.radians(random.uniform(46, 62))
        right = np.array([np.sin(yaw), -np.cos(yaw), 0])
        ahead = np.array([np.cos(yaw), np.sin(yaw), -np.tan(pitch)]) * np.cos(pitch)
        self.position = np.array([*random.normal(5, 4, 2), 0]) - ahead * random.uniform(84, 112)
        focal = 0.85 * CANVAS[0]
        lens = np.array([[focal, 0, CANVAS[0] / 2], [0, focal, CANVAS[1] / 2], [0, 0, 1]])
        self.matrix = lens @ np.array([right, np.cross(ahead, right), ahead])

    def project(self, points: Points) -> Points:
        seen = (points - self.position) @ self.matrix.T
        return seen[:, :2] / seen[:, 2:].clip(1)

    def sees(self, thing: Thing) -> bool:
        points = self.project(thing.corners)
        return bool((points.max(0) > -150).all() and (points.min(0) < np.add(CANVAS, 150)).all())


def render_scene(seed: int) -> tuple[Pixels, Labels]:
    random = np.random.default_rng(seed)
    camera, bearing = Camera(random), random.uniform(0, 2 * np.pi)
    sun = np.array([0.5 * np.cos(bearing), 0.5 * np.sin(bearing), 0.87])
    things = [thing for thing in populate(random) if camera.sees(thing)]
    things.sort(key=lambda thing: _nearness(thing, camera))
    canvas = _ground(paint_ground(random), camera) * _shadows(things, camera, sun)[..., None]
    owner = np.full(CANVAS[::-1], -1, dtype=np.int32)
    for index, thing in enumerate(things):
        for polygon, colour in _lit_faces(thing, camera, sun):
            cv2.fillPoly(canvas, [polygon], colour)
            cv2.fillPoly(owner, [polygon], (index,))
    visible = np.bincount(owner.ravel() + 1, minlength=len(things) + 1)[1:]
    labels = (_label(*pair, camera) for pair in zip(things, visible, strict=True))
    return _develop(canvas, random), Labels.of(label for label in labels if label)


def _nearness(thing: Thing, camera: Camera) -> float:
    """Far things are drawn first. Height counts, which puts a rider on top of the motorbike."""
    return -float(np.linalg.norm(thing.corners.mean(0) - camera.position))


def _ground(texture: Texture, camera: Camera) -> Texture:
    square = np.array([[-1.0, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) * 20
    homography = cv2.getPerspectiveTransform(
        ((square[:, :2] + REACH) * PIXELS_PER_METRE).astype(np.float32),
        camera.project(square).astype(np.float32),
    )
    return np.asarray(
        cv2.warpPerspective(texture, homography, CANVAS, borderMode=cv2.BORDER_REFLECT)
    )


def _shadows(things: list[Thing], camera: Camera, sun: Points) -> Texture:
    light = np.ones(CANVAS[::-1], dtype=np.float32)
    for part in (part for thing in things for part in thing.parts):
        corners = np.concatenate([face.corners for face in part])
        fallen = camera.project(corners - corners[:, 2:] / sun[2] * sun)
        cv2.fillConvexPoly(light, cv2.convexHull(fallen.round().astype(np.int32)), (0.52,))
    return np.asarray(cv2.GaussianBlur(light, (0, 0), 2))


def _lit_faces(
    thing: Thing, camera: Camera, sun: Points
) -> Iterator[tuple[NDArray[np.int32], list[float]]]:
    for corners, colour in (face for part in thing.parts for face in part):
        half = len(corners) // 2
        normal = np.cross(
            corners[half] - corners[0], corners[half + half // 2] - corners[half // 2]
        )
        if normal @ (camera.position - corners[0]) > 0:
            light = 0.62 + 0.44 * max(0.0, float(normal @ sun / np.linalg.norm(normal)))
            yield camera.project(corners).round().astype(np.int32), [c * light for c in colour]


def _label(thing: Thing, visible_pixels: int, camera: Camera) -> Label | None:
    if thing.kind is None or not visible_pixels:
        return None
    points = camera.project(thing.corners)
    whole = np.array([points.min(0), points.max(0)])
    box = whole.clip(0, CANVAS)
    alone = np.zeros(np.ceil(box[1] - box[0])[::-1].astype(int) + 1, dtype=np.uint8)
    for face in (face for part in thing.parts for face in part):
        cv2.fillPoly(
            alone, [(camera.project(face.corners) - box[0]).round().astype(np.int32)], (1,)
        )
    share = visible_pixels / max(int(alone.sum()), 1)
    if share < MIN_VISIBLE_SHARE or (box[1] - box[0]).min() < 4 * OVERSAMPLE:
        return None
    return Label(
        (box.ravel() / OVERSAMPLE).round().tolist(),
        visdrone.CLASSES.index(thing.kind),
        occlusion=int(share < 0.92) + int(share < 0.5),
        truncation=int((box != whole).any()),
    )


def _develop(canvas: Texture, random: Random) -> Pixels:
    """A lens's softness, haze and a sensor's noise."""
    soft = cv2.resize(cv2.GaussianBlur(canvas, (0, 0), 0.8), SIZE, interpolation=cv2.INTER_AREA)
    hazy = soft * random.uniform(0.88, 1.0) + random.uniform(4, 14)
    return (hazy + random.normal(0, 1.6, hazy.shape)).clip(0, 255).astype(np.uint8)

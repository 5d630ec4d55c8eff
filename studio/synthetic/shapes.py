"""Vehicles, people and scenery as flat-shaded faces, in metres, standing at the origin."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]
Colour = tuple[float, ...]
Random = np.random.Generator

GLASS, TYRE, HAIR, SKIN = (32, 41, 52), (22, 22, 24), (30, 25, 22), (205, 160, 130)
PAINTS = (
    [(236, 236, 238)] * 4 + [(34, 35, 40)] * 2 + [(168, 172, 178), (165, 32, 36), (44, 70, 130)]
)
CLOTHES = [
    (235, 235, 235),
    (35, 35, 42),
    (190, 45, 50),
    (50, 90, 170),
    (225, 190, 80),
    (90, 95, 99),
]
ROOFS = [(150, 152, 156), (160, 98, 80), (188, 184, 174), (96, 124, 158), (112, 112, 116)]


class Face(NamedTuple):
    corners: Points
    """Anticlockwise when seen from outside."""
    colour: Colour


@dataclass(frozen=True)
class Thing:
    """Convex parts in drawing order. `kind` is a VisDrone class, or None for scenery."""

    parts: list[list[Face]]
    kind: str | None = None

    def at(self, x: float, y: float, heading: float = 0.0) -> "Thing":
        cos, sin = np.cos(heading), np.sin(heading)
        turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        parts = [[Face(f.corners @ turn + [x, y, 0], f.colour) for f in p] for p in self.parts]
        return replace(self, parts=parts)

    @property
    def corners(self) -> Points:
        return np.concatenate([face.corners for part in self.parts for face in part])


def pick(random: Random, colours: list[tuple[int, int, int]]) -> Colour:
    fading = random.normal(0, 5) + random.normal(0, 1.5, 3)
    return tuple(colours[random.integers(len(colours))] + fading)


def outline(back: float, front: float, width: float, z: float, y: float = 0.0) -> Points:
    """A level rectangle with its corners cut."""
    half, cut = width / 2, min(width / 7, (front - back) / 4, 0.3)
    xs = [back + cut, front - cut, front, front, front - cut, back + cut, back, back]
    ys = np.array([-half, -half, cut - half, half - cut, half, half, half - cut, cut - half])
    return np.column_stack([xs, ys + y, np.full(8, z)])


def solid(low: Points, high: Points, side: Colour, top: Colour | None = None) -> list[Face]:
    walls = [
        Face(np.array([low[i - 1], low[i], high[i], high[i - 1]]), side) for i in range(len(low))
    ]
    return [*walls, Face(high, top or side)]


def block(
    along: tuple[float, float], width: float, up: tuple[float, float], colour: Colour, y: float = 0
) -> list[Face]:
    return solid(outline(*along, width, up[0], y), outline(*along, width, up[1], y), colour)


def _wheels(length: float, width: float) -> list[list[Face]]:
    axles = (-0.31 * length, 0.31 * length)
    return [block((x - 0.35, x + 0.35), width + 0.08, (0, 0.55), TYRE) for x in axles]


def _cabin(low: Points, high: Points, paint: Colour) -> list[Face]:
    """Glass all round, with a painted pillar at each cut corner."""
    faces = solid(low, high, GLASS, paint)
    return [Face(f.corners, paint if i % 2 == 0 else f.colour) for i, f in enumerate(faces)]


def car(random: Random) -> Thing:
    paint, end = pick(random, PAINTS), random.uniform(2.1, 2.4)
    tail = random.choice([1.5, end - 0.15])
    body = solid(outline(-end, end, 1.8, 0.28), outline(0.06 - end, end - 0.15, 1.74, 0.92), paint)
    cabin = _cabin(outline(-tail, 1.1, 1.68, 0.92), outline(0.55 - tail, 0.3, 1.3, 1.45), paint)
    lamps = [block((-end, 0.12 - end), 0.4, (0.78, 0.93), (150, 20, 22), y) for y in (-0.58, 0.58)]
    sunroof = [block((-0.3, 0.12), 0.8, (1.45, 1.46), GLASS)] * int(random.random() < 0.5)
    return Thing([*_wheels(2 * end, 1.8), body, *lamps, cabin, *sunroof], "car")


def van(random: Random) -> Thing:
    paint = pick(random, [(236, 236, 238), (178, 182, 188)])
    body = block((-2.4, 2.4), 1.85, (0.3, 1.2), paint)
    cabin = _cabin(outline(-2.4, 2.05, 1.85, 1.2), outline(-2.3, 1.3, 1.6, 1.95), paint)
    ribs = [block((-2, 0.8), 0.06, (1.95, 1.97), (170, 172, 176), y) for y in (-0.4, 0, 0.4)]
    return Thing([*_wheels(4.8, 1.85), body, cabin, *ribs], "van")


def truck(random: Random) -> Thing:
    paint = pick(random, [(40, 84, 170), (180, 40, 38), (232, 232, 232)])
    cab = block((1.7, 3.4), 2.1, (0.4, 1.5), paint)
    windows = _cabin(outline(1.7, 3.4, 2.1, 1.5), outline(1.7, 3.0, 1.9, 2.3), paint)
    load = block((-3.4, 1.55), 2.3, (0.6, 2.9), pick(random, [(205, 207, 210), (70, 104, 160)]))
    return Thing([*_wheels(6.8, 2.1), cab, windows, load], "truck")


def bus(random: Random) -> Thing:
    paint, roof = pick(random, [(50, 140, 100), (190, 50, 45), (60, 110, 180)]), (228, 230, 230)
    body = block((-5.3, 5.3), 2.5, (0.3, 1.4), paint)
    windows = _cabin(outline(-5.3, 5.3, 2.5, 1.4), outline(-5.25, 5.1, 2.45, 2.6), roof)
    boxes = [block(span, 1.5, (2.9, 3.1), (196, 199, 202)) for span in ((-3.8, -2.9), (0, 2.4))]
    top = block((-5.25, 5.1), 2.45, (2.6, 2.9), roof)
    return Thing([*_wheels(10.6, 2.5), body, windows, top, *boxes], "bus")


def _upper_body(random: Random, hip: float) -> list[list[Face]]:
    return [
        block((-0.08, 0.08), 0.62, (hip, hip + 0.35), SKIN),
        block((-0.16, 0.16), 0.5, (hip, hip + 0.6), pick(random, CLOTHES)),
        block((-0.09, 0.11), 0.2, (hip + 0.6, hip + 0.76), SKIN),
        block((-0.12, 0.1), 0.23, (hip + 0.74, hip + 0.86), HAIR),
    ]


def pedestrian(random: Random) -> Thing:
    trousers = pick(random, [(30, 32, 40), (48, 62, 92), (120, 110, 95)])
    stride = random.uniform(0, 0.22)
    legs = [
        block((side * stride - 0.1, side * stride + 0.1), 0.19, (0, 0.88), trousers, side * 0.11)
        for side in (-1, 1)
    ]
    return Thing([*legs, *_upper_body(random, 0.88)], "pedestrian")


def motor(random: Random) -> Thing:
    paint = pick(random, PAINTS)
    parts = [
        block((-0.95, 0.95), 0.18, (0, 0.45), TYRE),
        block((-0.85, 0.7), 0.48, (0.3, 0.7), paint),
        block((-0.7, 0.05), 0.36, (0.7, 0.8), TYRE),
        block((0.42, 0.68), 0.42, (0.7, 1.0), paint),
        block((0.42, 0.52), 0.75, (1.0, 1.08), TYRE),
    ]
    return Thing(parts, "motor")


def rider(random: Random) -> Thing:
    return Thing(_upper_body(random, 0.8), "people")


def tree(random: Random) -> Thing:
    """A crown of leaf clumps, darker toward the ground."""
    radius, green = random.uniform(1.9, 3.0), np.array([74, 112, 52]) + random.normal(0, 7, 3)
    direction = random.normal(size=(420, 3))
    clumps = direction / np.linalg.norm(direction, axis=1, keepdims=True) * radius * [1, 1, 0.7]
    clumps *= random.uniform(0.7, 1.05, (len(clumps), 1))
    parts = [block((-0.15, 0.15), 0.3, (0, 3.5), (70, 55, 42))]
    for x, y, z in clumps[clumps[:, 2].argsort()]:
        light = 0.85 + 0.5 * z / radius + random.normal(0, 0.13)
        leaves = outline(x - 0.3, x + 0.3, 0.6, z + 4.8, y) + random.normal(0, 0.09, (8, 3))
        parts.append([Face(leaves, tuple(green * light))])
    return Thing(parts)


def building(random: Random, length: float, width: float) -> Thing:
    wall, span = pick(random, [(214, 206, 190), (190, 170, 150)]), (-length / 2, length / 2)
    height, parts = 3 * int(random.integers(2, 5)), []
    for floor in range(0, height, 3):
        parts.append(block(span, width, (floor, floor + 1.2), wall))
        parts.append(block(span, width, (floor + 1.2, floor + 2.3), (74, 88, 102)))
        parts.append(block(span, width, (floor + 2.3, floor + 3), wall))
    roof = pick(random, ROOFS)
    eaves = outline(span[0] - 0.4, span[1] + 0.4, width + 0.8, height)
    ridge = outline(span[0] + width / 2.2, span[1] - width / 2.2, 0.4, height + 2.6)
    return Thing([*parts, solid(eaves, ridge, roof)])

"""A junction at the origin: its ground, and what stands on it."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from studio.synthetic import shapes
from studio.synthetic.shapes import Colour, Random, Thing

REACH, PIXELS_PER_METRE = 110, 14
KERB, PAVEMENT, LANE = 7.2, 12.5, 3.5
WHITE, YELLOW = (216, 216, 210), (206, 172, 72)

Texture = NDArray[np.float32]


def paint_ground(random: Random) -> Texture:
    """The ground from above, from -REACH to REACH metres on both axes."""
    side = 2 * REACH * PIXELS_PER_METRE
    ground = np.full((side, side, 3), (96, 118, 72), dtype=np.float32)
    asphalt = tuple(np.array([100, 102, 107]) + random.uniform(-14, 22))
    _fill(ground, (PAVEMENT, 46), (PAVEMENT, 31), tuple(np.array(asphalt) + 18))
    for half, colour in ((PAVEMENT, (172, 164, 154)), (KERB + 0.3, WHITE), (KERB, asphalt)):
        _fill(ground, (-REACH, REACH), (-half, half), colour)
        _fill(ground, (-half, half), (-REACH, REACH), colour)
    for _ in range(4):
        _mark_arm(ground)
        ground = np.ascontiguousarray(np.rot90(ground))
    for x in np.arange(15, 45, 2.7):
        for y in (14, 25):
            _fill(ground, (x - 0.06, x + 0.06), (y, y + 5), WHITE)
    return ground * _wear(random, side)[..., None]


def _fill(
    ground: Texture, xs: tuple[float, float], ys: tuple[float, float], colour: Colour
) -> None:
    (left, right), (top, bottom) = ((np.array([xs, ys]) + REACH) * PIXELS_PER_METRE).astype(int)
    ground[top:bottom, left:right] = colour


def _mark_arm(ground: Texture) -> None:
    for y in np.arange(-6.6, 6.6, 1.05):
        _fill(ground, (8.5, 12.3), (y, y + 0.48), WHITE)
    _fill(ground, (13.6, 14), (0, KERB - 0.3), WHITE)
    for y in (-0.26, 0.12):
        _fill(ground, (13.6, REACH), (y, y + 0.15), YELLOW)
    for x in range(14, REACH, 6):
        for y in (-LANE, LANE):
            _fill(ground, (x, x + 2.6), (y - 0.08, y + 0.08), WHITE)


def _wear(random: Random, side: int) -> Texture:
    """Blotches at several sizes, as a factor around 1."""
    wear = np.ones((side, side), dtype=np.float32)
    for cells, strength in ((24, 0.04), (110, 0.025), (500, 0.022), (1500, 0.03)):
        blotches = random.standard_normal((cells, cells), dtype=np.float32)
        wear += strength * cv2.resize(blotches, (side, side), interpolation=cv2.INTER_CUBIC)
    return wear


def populate(random: Random) -> list[Thing]:
    things = list(_car_park(random))
    for arm in range(4):
        along_x = [*_traffic(random), *_walkers(random), *_scenery(random, built=arm > 0)]
        things += [thing.at(0, 0, arm * np.pi / 2) for thing in along_x]
    return things


def _traffic(random: Random) -> Iterator[Thing]:
    makers = (shapes.car, shapes.van, shapes.truck, shapes.bus, shapes.motor)
    for y in (-5.3, -1.8, 1.8, 5.3):
        x = 14.5 + (random.uniform(0, 12) if y < 0 else 0)
        while x < 80:
            thing = makers[random.choice(5, p=[0.66, 0.1, 0.05, 0.03, 0.16])](random)
            length = float(np.ptp(thing.corners[:, 0]))
            heading = (np.pi if y > 0 else 0) + random.normal(0, 0.025)
            place = (x + length / 2, y + random.normal(0, 0.18), heading)
            yield thing.at(*place)
            if thing.kind == "motor":
                yield shapes.rider(random).at(*place)
            x += length + 1.2 + random.exponential(5 if y > 0 else 15)


def _walkers(random: Random) -> Iterator[Thing]:
    places = [(random.uniform(9, 12), random.uniform(-7, 7)) for _ in range(random.integers(5))]
    for side in (-1, 1):
        places += [(9 + random.exponential(16), side * random.uniform(8, 11)) for _ in range(5)]
    for x, y in places:
        yield shapes.pedestrian(random).at(x, y, random.uniform(0, 2 * np.pi))


def _scenery(random: Random, built: bool) -> Iterator[Thing]:
    for x in range(20, 95, 9):
        for y in (-PAVEMENT, PAVEMENT):
            if random.random() < 0.65:
                yield shapes.tree(random).at(x + random.normal(0, 1), y)
    for x in (33, 61, 89):
        for y in (26, 47, 68) if built else (47, 68):
            yield shapes.building(random, random.uniform(18, 24), 11).at(x, y)


def _car_park(random: Random) -> Iterator[Thing]:
    for x in np.arange(16.35, 44, 2.7):
        for y in (16.5, 27.5):
            if random.random() < 0.7:
                make = shapes.car if random.random() < 0.85 else shapes.van
                yield make(random).at(x, y, random.choice([-1, 1]) * random.normal(np.pi / 2, 0.03))

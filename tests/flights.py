"""Videos of a real picture under a known camera motion, with objects pasted at known speeds."""

import cv2
import numpy as np

RATE = 20
SIZE = (400, 240)
RED = np.full((12, 20, 3), (255, 0, 0), np.uint8)
BLUE = np.full((14, 26, 3), (0, 0, 255), np.uint8)


def camera(start, pan=(0, 0), degrees=0.0, zoom=1.0):
    """The 2×3 matrix from a picture to a frame whose first view had its corner at `start`."""
    middle = np.array(SIZE) / 2
    matrix = cv2.getRotationMatrix2D((middle + start + pan).tolist(), degrees, zoom)
    matrix[:, 2] -= np.add(start, pan)
    return matrix


def frame_of(picture, matrix, start=(0, 0), objects=()):
    """Film a picture. `objects` are sprites with their centres, in the first frame's pixels."""
    frame = cv2.warpAffine(picture, matrix, SIZE).astype(np.float32)
    for sprite, centre in objects:
        corner = np.add(start, centre) - np.array(sprite.shape[1::-1]) / 2
        placed = np.column_stack([matrix[:, :2], matrix @ [*corner, 1]])
        cover = cv2.warpAffine(np.ones(sprite.shape, np.float32), placed, SIZE)
        frame = frame * (1 - cover) + cv2.warpAffine(sprite, placed, SIZE)
    return frame.clip(0, 255).astype(np.uint8)


def grey_ground(shared):
    """A drone's photo at 1000×562, without colours that the `blobs` model could find."""
    grey = cv2.imread(str(shared / "data/dji/DJI_0031.JPG"), cv2.IMREAD_REDUCED_GRAYSCALE_4)
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)

"""SAM 2.1 tiny, which outlines whatever lies under a click."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from backends.common.box_ops import Array, corners_around
from backends.common.device import best_device, device_lock
from backends.common.errors import NadirError
from backends.common.layers import imagenet_normalise
from backends.detector import Pixels
from backends.runtimes.eager import as_input
from backends.runtimes.huggingface import quiet_transformers
from studio.assist.encoder import inference
from studio.assist.sam_weights import REPOSITORY

SIDE = 512
"""Half of SAM's own, which is four times as quick and enough for one enlarged object."""


class Outline(NamedTuple):
    corners: Array
    """(4, 2), of the smallest oriented box around the mask."""
    xyxy: Array
    quality: float


class Sam:
    def __init__(self, folder: Path):
        from safetensors import SafetensorError
        from transformers import Sam2Config, Sam2Model

        try:
            with quiet_transformers():
                config: Any = Sam2Config.from_pretrained(folder)
                config.prompt_encoder_config.image_size = SIDE
                config.vision_config.backbone_feature_sizes = [[SIDE // s] * 2 for s in (4, 8, 16)]
                network: Any = Sam2Model.from_pretrained(
                    folder, config=config, use_safetensors=True
                )
        except (OSError, SafetensorError) as error:
            raise NadirError(
                f"The weights of SAM are damaged; run `hf download {REPOSITORY} --force-download`."
            ) from error
        self.lock = device_lock(best_device())
        with self.lock:
            self.network = network.eval().to(best_device())

    def outlines(self, patch: Pixels) -> list[Outline]:
        """Outline what lies in the middle of a patch, in up to three ways."""
        with inference(self.lock):
            images = imagenet_normalise(as_input(patch[None], self.network))
            middle = images.new_full((1, 1, 1, 2), (SIDE - 1) / 2)
            output = self.network(pixel_values=images, input_points=middle)
            masks = output.pred_masks[0, 0].float().cpu().numpy()
            qualities = output.iou_scores[0, 0].tolist()
        return [outline for outline in map(_outline, masks, qualities) if outline]


@cache
def load_sam(folder: Path) -> Sam:
    return Sam(folder)


def _outline(logits: Array, quality: float) -> Outline | None:
    """Outline the part of a mask that holds the click, without the specks elsewhere."""
    mask = (cv2.resize(logits, (SIDE, SIDE)) > 0).astype(np.uint8)
    _, parts, statistics, _ = cv2.connectedComponentsWithStats(mask)
    clicked = parts[SIDE // 2, SIDE // 2]
    if not clicked:
        return None
    left, top, width, height = statistics[clicked, :4]
    points = np.argwhere(parts == clicked)[:, ::-1] + 0.5
    stability = (logits > 1).sum() / (logits > -1).sum()
    xyxy = np.array([left, top, left + width, top + height], dtype=float)
    return Outline(corners_around(points), xyxy, quality * stability)

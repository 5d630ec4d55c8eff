"""What an ONNX file says of itself: its input, its outputs and its exporter's metadata."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from backends.common.box_ops import Array
from backends.common.errors import NadirError
from backends.common.files import stamp
from backends.detector import GREY, IMAGENET_DEVIATION, IMAGENET_MEAN, Pixels
from backends.runtimes.engines import CARD_KEY, onnx_session

LUMA = (0.299, 0.587, 0.114)
"""The shares of red, green and blue in grey, as OpenCV reads an image for a one-channel model."""
SIZE_INPUT = "orig_target_sizes"
"""D-FINE's second input: the width and height that it scales its boxes to."""
RFDETR_OUTPUTS = ["dets", "labels"]
RFDETR_KEY = "rfdetr_inference"


class RfDetrMetadata(BaseModel):
    """What newer versions of RF-DETR store under `RFDETR_KEY`."""

    task: str
    means: tuple[float, ...]
    stds: tuple[float, ...]
    class_id_to_name: dict[int, str]


@dataclass(frozen=True)
class Header:
    name: str
    metadata: dict[str, str]
    entry: str
    """The name of the image input."""
    batch: int
    channels: int
    sides: tuple[int | None, int | None]
    """The input's height and width, or None where one is free."""
    is_half: bool
    takes_size: bool
    outputs: list[str]
    rfdetr: RfDetrMetadata | None

    @property
    def is_own(self) -> bool:
        return CARD_KEY in self.metadata

    @property
    def is_rfdetr(self) -> bool:
        return self.outputs == RFDETR_OUTPUTS

    @property
    def is_plain(self) -> bool:
        """Whether its only input is one RGB image in [0, 1]."""
        return (self.batch, self.channels) == (1, 3) and not (self.takes_size or self.is_rfdetr)

    @property
    def mean(self) -> tuple[float, ...]:
        if self.rfdetr:
            return self.rfdetr.means
        return IMAGENET_MEAN[: self.channels] if self.is_rfdetr else (0.0,)

    @property
    def deviation(self) -> tuple[float, ...]:
        if self.rfdetr:
            return self.rfdetr.stds
        return IMAGENET_DEVIATION[: self.channels] if self.is_rfdetr else (1.0,)

    def input_size(self, height: int, width: int) -> tuple[int, int]:
        """Return the size to which a tile is padded, which is its own along a free axis."""
        return self.sides[0] or height, self.sides[1] or width

    def filled(self, tile: Pixels) -> Pixels:
        """Pad a (1, H, W, 3) tile to the input's size, which may be oblong."""
        height, width = self.input_size(*tile.shape[1:3])
        room = [(0, 0), (0, height - tile.shape[1]), (0, width - tile.shape[2]), (0, 0)]
        return np.pad(tile, room, constant_values=GREY) if np.any(room) else tile

    def feeds(self, tile: Pixels) -> dict[str, Array]:
        """Make the graph's inputs from a (1, H, W, 3) tile."""
        images = self.filled(tile) / np.float32(255)
        if self.channels == 1:
            images = images @ np.array(LUMA, np.float32)[:, None]
        if self.is_rfdetr:
            images = (images - self.mean) / self.deviation
        images = images.transpose(0, 3, 1, 2).astype(np.float16 if self.is_half else np.float32)
        feeds = {self.entry: images.repeat(self.batch, axis=0)}
        if self.takes_size:
            feeds[SIZE_INPUT] = np.array([images.shape[:1:-1]] * self.batch, np.int64)
        return feeds


def read_header(path: Path) -> Header:
    return _header(path, stamp(path))


@lru_cache(maxsize=16)
def _header(path: Path, version: str) -> Header:
    """Open each version of a file once, since a large graph takes seconds."""
    session = onnx_session(path)
    metadata = session.get_modelmeta().custom_metadata_map
    entries = [entry for entry in session.get_inputs() if entry.name != SIZE_INPUT]
    shape = [n if isinstance(n, int) else None for entry in entries for n in entry.shape]
    is_image = len(entries) == 1 and len(shape) == 4 and "float" in entries[0].type
    if not is_image or shape[1] not in (1, 3, None):
        inputs = " and ".join(f"{entry.name} {entry.shape}" for entry in entries)
        raise NadirError(
            f"{path.name} takes {inputs or 'no input'}; export a model that takes one grey or "
            "RGB image, as floats of shape [batch, channels, height, width]."
        )
    return Header(
        name=path.name,
        metadata=metadata,
        entry=entries[0].name,
        batch=shape[0] or 1,
        channels=shape[1] or 3,
        sides=(shape[2], shape[3]),
        is_half="float16" in entries[0].type,
        takes_size=len(entries) < len(session.get_inputs()),
        outputs=[output.name for output in session.get_outputs()],
        rfdetr=_rfdetr_metadata(session, path.name),
    )


def _rfdetr_metadata(session: Any, name: str) -> RfDetrMetadata | None:
    if not (text := session.get_modelmeta().custom_metadata_map.get(RFDETR_KEY)):
        return None
    try:
        stored = RfDetrMetadata.model_validate_json(text)
    except ValidationError:
        raise NadirError(f"{name} has damaged RF-DETR metadata; export it again.") from None
    # A model that was given no names carries COCO's, however few classes it scores.
    if isinstance(width := session.get_outputs()[-1].shape[-1], int):
        stored.class_id_to_name = {i: n for i, n in stored.class_id_to_name.items() if i < width}
    return stored

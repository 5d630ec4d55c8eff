"""A detector over an exported graph, with its tiles spread across the cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import supervision as sv
from numpy.typing import NDArray

from backends.card import Card
from backends.common.cores import available_cores
from backends.common.tiles import padded, select
from backends.detector import Pixels
from backends.runtimes.engines import Engine, Outputs

Decode = Callable[[Outputs], tuple[NDArray[np.float32], NDArray[np.float32]]]
"""From a graph's outputs to its boxes, as `Candidates` has them, and (N, classes) scores."""
MAX_STREAMS = 6


def streams_and_threads() -> tuple[int, int]:
    """Divide this process's cores into tiles that run side by side, and threads for each.

    Small networks divide badly between threads, so streams come first.
    """
    cores = available_cores()
    streams = min(cores, MAX_STREAMS)
    return streams, cores // streams


def own_layout(outputs: Outputs) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    return outputs[0][0], outputs[1][0]


class CompiledDetector:
    def __init__(self, engine: Engine, card: Card, decode: Decode = own_layout):
        self.engine = engine
        self.card = card
        self.decode = decode
        self.workers = ThreadPoolExecutor(streams_and_threads()[0])

    def detect(self, tiles: Sequence[Pixels], confidence: float) -> list[sv.Detections]:
        def one(tile: Pixels) -> sv.Detections:
            boxes, scores = self.decode(self.engine(padded([tile], self.card)))
            return select(boxes, scores, confidence, self.card)

        return list(self.workers.map(one, tiles))

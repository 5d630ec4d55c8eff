"""Detecting the next image while the user looks at this one."""

import logging
import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Condition

from studio.common.progress import Progress, quietly
from studio.datasets.dataset import Dataset, Sample
from studio.media.images import LARGE_PIXELS
from studio.workspace.models import Model
from studio.workspace.renditions import rendition

HEAD_START = 0.2
"""Seconds that the browser gets to draw the image that was asked for."""
UNPROBED_SCALE = 2
"""What an image is reckoned at until its scale is known."""
Key = tuple[str, Path]


class Abandoned(Exception):
    pass


class DetectAhead:
    """Fills the cache of predictions in one thread, which rests while anything else is asked."""

    def __init__(self) -> None:
        self._changed = Condition()
        self._worker = ThreadPoolExecutor(1)
        self._requests = 0
        self._planned: set[Key] = set()
        self._running: Key | None = None
        self._awaited: Counter[Key] = Counter()
        self._last_place = (Path(), 0)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Hold detection ahead back, from its next batch of tiles on."""
        with self._changed:
            self._requests += 1
        try:
            yield
        finally:
            with self._changed:
                self._requests -= 1
                self._changed.notify_all()

    def after(self, dataset: Dataset, image: str, models: Sequence[Model]) -> None:
        """Plan the image that follows this one the way the user is going, and drop older plans."""
        position = list(dataset.by_name).index(image)
        step = -1 if self._last_place == (dataset.source, position + 1) else 1
        self._last_place = (dataset.source, position)
        sample = dataset.samples[(position + step) % len(dataset.samples)]
        with self._changed:
            self._planned = {_key(model, sample) for model in models}
            self._changed.notify_all()
        for model in models:
            self._worker.submit(self._detect, model, sample)

    def stop(self) -> None:
        """Drop what is planned, since Python waits for the thread before it exits."""
        with self._changed:
            self._planned = set()
            self._changed.notify_all()

    def wait_for(self, model: Model, sample: Sample, progress: Progress = quietly) -> None:
        """Let this very detection finish if it is under way, which is quicker than beginning it."""
        key = _key(model, sample)
        with self._changed:
            self._awaited[key] += 1
            self._changed.notify_all()
            try:
                while not self._changed.wait_for(lambda: self._running != key, 0.2):
                    progress(f"Detecting with {model.name}", 0, 1)
            finally:
                self._awaited -= Counter([key])

    def _detect(self, model: Model, sample: Sample) -> None:
        from studio.inference.predict import detect_sample, is_saved
        from studio.inference.tiling import before_batch

        key = _key(model, sample)
        try:
            if key not in self._planned:
                return
            time.sleep(HEAD_START)
            self._give_way(key)
            if _takes_minutes(model, sample) or is_saved(model, sample):
                return
            self._running = key
            before_batch.set(lambda: self._give_way(key))
            detect_sample(model, sample)
            self._give_way(key)
            rendition(sample.path)
        except Exception:
            # The same error is shown if the user comes to this image.
            logging.getLogger("nadir").debug("Detecting ahead stopped.", exc_info=True)
        finally:
            with self._changed:
                self._running = None
                self._changed.notify_all()

    def _give_way(self, key: Key) -> None:
        with self._changed:
            while key not in self._awaited:
                if key not in self._planned:
                    raise Abandoned
                if not self._requests:
                    return
                self._changed.wait()


def _takes_minutes(model: Model, sample: Sample) -> bool:
    """Tell whether an image is large as it is stored, or as the model enlarges it."""
    from studio.inference.predict import known_scale

    known = known_scale(model, sample)
    scale = (known.value or 1) if known else UNPROBED_SCALE
    return math.prod(sample.size) * max(scale, 1) ** 2 > LARGE_PIXELS


def _key(model: Model, sample: Sample) -> Key:
    return model.key, sample.path


AHEAD = DetectAhead()

"""Fetching SAM's weights into Hugging Face's cache. Importing this does not import PyTorch."""

import io
from pathlib import Path
from threading import Lock, Thread
from time import monotonic
from typing import Any

from backends.common.errors import NadirError
from studio.common.progress import Progress, quietly

REPOSITORY = "facebook/sam2.1-hiera-tiny"
FILES = ("config.json", "model.safetensors")
TASK = "Downloading SAM 2.1"
RETRY_SECONDS = 60
UNREACHABLE = (
    "SAM 2.1 could not be downloaded from Hugging Face, so a click finds only what the detector "
    "knows; connect to the internet once, or draw the box."
)


def cached_weights() -> Path | None:
    """Return the folder of the weights if they are here, without asking the hub."""
    from huggingface_hub import try_to_load_from_cache

    files = [try_to_load_from_cache(REPOSITORY, name) for name in FILES]
    return Path(str(files[0])).parent if all(isinstance(file, str) for file in files) else None


def fetch_weights(progress: Progress = quietly) -> Path:
    """Download the weights. Without a listener, the hub's client shows its own progress bar."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils import tqdm

    class Reporting(tqdm):
        def __init__(self, **options: Any):
            super().__init__(**options | {"disable": False, "file": io.StringIO()})

        def update(self, n: float | None = 1) -> None:
            super().update(n)
            progress(TASK, int(self.n), int(self.total or 0))

    bar = None if progress is quietly else Reporting
    try:
        files = [hf_hub_download(REPOSITORY, name, tqdm_class=bar) for name in FILES]
    except Exception as error:  # The hub, its HTTP client and the disk each raise their own.
        raise NadirError(UNREACHABLE) from error
    return Path(files[0]).parent


class Download:
    """A download in the background, for callers that must not wait."""

    def __init__(self) -> None:
        self.is_running = False
        self.share = 0.0
        self.problem = ""
        self._next_try = 0.0
        self._lock = Lock()

    def start(self) -> None:
        """Begin, unless it is under way or has just failed."""
        with self._lock:
            if self.is_running or monotonic() < self._next_try:
                return
            self.is_running = True
            self.problem = ""
        Thread(target=self._run, daemon=True).start()

    def _run(self) -> None:
        try:
            fetch_weights(self._note)
        except NadirError as error:
            self.problem = str(error)
            self._next_try = monotonic() + RETRY_SECONDS
        finally:
            self.is_running = False

    def _note(self, task: str, done: int, total: int) -> None:
        self.share = done / total if total else 0.0

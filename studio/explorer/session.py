"""Starting FiftyOne when it is first needed, and keeping it and the workspace in step."""

import atexit
import logging
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

from backends.common.errors import NadirError
from studio.common.progress import Progress, quietly
from studio.datasets.dataset import Dataset
from studio.explorer.gate import Gate
from studio.explorer.mongodb import MongoDB
from studio.workspace.datasets import browse_dataset, open_dataset
from studio.workspace.fiftyone_edits import saved_marker

if TYPE_CHECKING:
    from studio.evaluation.study import Study


ATTEMPTS = 4
"""How often a study is scored again because its labels were edited meanwhile."""


class Shown(NamedTuple):
    path: str
    """Of the dataset in the App."""
    description: str
    views: dict[str, str]
    """The slug of each saved view, by its title."""
    version: str
    """Differs after any push that changed what the views show."""
    opening: str
    """The slug of the view to open on, or "" if there is no error to show."""

    @property
    def opening_path(self) -> str:
        return f"{self.path}&view={self.opening}" if self.opening else self.path


class Explorer:
    def __init__(self) -> None:
        self.database: MongoDB | None = None
        self.lock = Lock()
        self.gate = Gate(self.lock, on_edit=self._pull_soon)
        self.connected = False
        self.shown: dict[str, Dataset] = {}
        """The datasets that the App may have been editing, by their ids."""
        self._background = ThreadPoolExecutor(1)
        self._next_pull: Future[None] | None = None

    def show(
        self, dataset: Dataset, score: Callable[[], "Study"], progress: Progress = quietly
    ) -> Shown:
        """Take back the App's edits, score afresh and push."""
        with self.lock:
            self.connect(progress)
            self.gate.open()
            self.shown[dataset.id] = dataset
        for _ in range(ATTEMPTS):
            self.pull(dataset)
            if shown := self._push(score(), progress):
                return shown
        raise NadirError("The labels keep changing; finish editing, then open Errors again.")

    def pull(self, dataset: Dataset) -> int:
        """Save the App's label edits as revisions, and return the number of images with any."""
        if not self._is_open:
            return 0
        from studio.explorer.pull import pull

        with self.lock:
            return pull(dataset)

    def connect(self, progress: Progress = quietly) -> None:
        """Start the database if need be, and load FiftyOne on it."""
        if not self.database:
            self.database = MongoDB()
        self.database.start(progress)
        if self.connected:
            return
        progress("Loading FiftyOne", 0, 0)
        _load_fiftyone(self.database)
        self.connected = True
        self._marker = saved_marker()
        # Registered after FiftyOne's own handlers, so that it runs while FiftyOne still works.
        atexit.register(self.close)

    def close(self) -> None:
        """Save every edit that is left, and stop the database."""
        if not (self.database and self._is_open):
            return
        from studio.explorer.catalog import mirrored_datasets
        from studio.explorer.pull import pull

        with self.lock:
            try:
                for dataset in mirrored_datasets():
                    pull(dataset)
                self._marker.touch()
            finally:
                self.database.stop()

    @property
    def _is_open(self) -> bool:
        return self.connected and self.database is not None and self.database.running

    def _push(self, study: "Study", progress: Progress) -> Shown | None:
        """Push a study, unless its labels are no longer the latest."""
        from fiftyone.core.utils import to_slug

        from studio.evaluation.views import opening_view
        from studio.explorer.pull import pull
        from studio.explorer.push import push
        from studio.explorer.samples import EditedMeanwhile

        with self.lock:
            pull(study.dataset)
            if open_dataset(study.dataset.source).revision != study.dataset.revision:
                return None
            try:
                mirror, media = push(study, progress)
            except EditedMeanwhile:
                return None
            self.gate.media |= media
            version = self.gate.versions[mirror.name] = mirror.info["views"]
            views = {name: to_slug(name) for name in mirror.list_saved_views()}
        opening = views.get(opening_view(study), "")
        return Shown(self.gate.path_to(mirror.name), mirror.description, views, version, opening)

    def _pull_soon(self) -> None:
        """Pull in the background. A pull that has not begun will see this edit too."""
        if not self._next_pull or self._next_pull.running() or self._next_pull.done():
            self._next_pull = self._background.submit(self._pull_shown)

    def _pull_shown(self) -> None:
        for dataset in list(self.shown.values()):
            try:
                self.pull(browse_dataset(dataset.source))
            except Exception:
                logging.getLogger("nadir").exception("FiftyOne's edits could not be saved yet.")


def _load_fiftyone(database: MongoDB) -> None:
    # FiftyOne reads these once, as it is imported. The user's own database is never opened.
    os.environ.update(
        FIFTYONE_DATABASE_URI=database.uri,
        FIFTYONE_DATABASE_NAME="fiftyone",
        FIFTYONE_DO_NOT_TRACK="true",
        FIFTYONE_LOGGING_LEVEL="WARNING",
        FIFTYONE_SHOW_PROGRESS_BARS="false",
        FIFTYONE_PLUGINS_DIR=str(database.folder / "plugins"),
    )
    import fiftyone

    if fiftyone.config.database_uri != database.uri:
        raise NadirError("FiftyOne was loaded with another database; browse from a new process.")


EXPLORER = Explorer()
"""One for the process, since FiftyOne binds to one database."""

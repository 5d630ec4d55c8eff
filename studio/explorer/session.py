"""Starting FiftyOne when it is first needed, and keeping it and the workspace in step."""

import atexit
import os
from collections.abc import Callable
from threading import RLock
from typing import TYPE_CHECKING, NamedTuple

from backends.common.errors import NadirError
from studio.common.progress import Progress, quietly
from studio.datasets.dataset import Dataset
from studio.explorer.gate import Gate
from studio.explorer.mongodb import MongoDB

if TYPE_CHECKING:
    from studio.evaluation.study import Study


class Shown(NamedTuple):
    path: str
    """Of the dataset in the App."""
    description: str
    views: dict[str, str]
    """The slug of each saved view, by its title."""


class Explorer:
    def __init__(self) -> None:
        self.database: MongoDB | None = None
        self.gate, self.lock = Gate(), RLock()

    def show(
        self, dataset: Dataset, score: Callable[[], "Study"], progress: Progress = quietly
    ) -> Shown:
        """Take back the App's edits, score afresh and push."""
        with self.lock:
            self._start(progress)
            self.pull(dataset)
        study = score()
        with self.lock:
            from fiftyone.core.utils import to_slug

            from studio.explorer.push import push

            pushed, media = push(study, progress)
            self.gate.media |= media
            views = {name: to_slug(name) for name in pushed.list_saved_views()}
        return Shown(self.gate.path_to(pushed.name), pushed.description, views)

    def pull(self, dataset: Dataset) -> int:
        """Save the App's label edits as revisions. Gives the number of images that had any."""
        if not (self.database and self.database.running and self.gate.app):
            return 0
        from studio.explorer.pull import pull

        with self.lock:
            return pull(dataset.source)

    def _start(self, progress: Progress) -> None:
        if not self.database:
            self.database = MongoDB()
            atexit.register(self.database.stop)
        self.database.start(progress)
        if self.gate.app:
            return
        progress("Loading FiftyOne", 0, 0)
        # FiftyOne reads these once, as it is imported. The user's own database is never opened.
        os.environ.update(
            FIFTYONE_DATABASE_URI=self.database.uri,
            FIFTYONE_DATABASE_NAME="fiftyone",
            FIFTYONE_DO_NOT_TRACK="true",
            FIFTYONE_SHOW_PROGRESS_BARS="false",
            FIFTYONE_PLUGINS_DIR=str(self.database.folder / "plugins"),
        )
        import fiftyone
        from fiftyone.server.app import app

        if fiftyone.config.database_uri != self.database.uri:
            raise NadirError(
                "FiftyOne was loaded with another database; browse from a new process."
            )
        self.gate.app = app


EXPLORER = Explorer()
"""One for the process, since FiftyOne binds to one database."""

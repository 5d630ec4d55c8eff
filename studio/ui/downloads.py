"""Files that are made for the browser to save, and cleared away a day later."""

import shutil
import tempfile
import time
from pathlib import Path

from studio.workspace.home import home

LIFETIME = 24 * 3600


def download_folder() -> Path:
    """A new, empty one."""
    parent = home() / "cache" / "downloads"
    parent.mkdir(parents=True, exist_ok=True)
    for old in parent.iterdir():
        if time.time() - old.stat().st_mtime > LIFETIME:
            shutil.rmtree(old, ignore_errors=True)
    return Path(tempfile.mkdtemp(dir=parent))


def zipped(folder: Path) -> Path:
    archive = Path(shutil.make_archive(str(folder), "zip", folder))
    shutil.rmtree(folder)
    return archive

"""Files that are made for the browser to save, and cleared away a day later."""

import re
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from studio.workspace.home import home

LIFETIME = 24 * 3600
LONGEST_PART = 60
LONGEST_NAME = 200
"""In bytes, which is how file systems count."""


def download_folder() -> Path:
    """Make a new, empty folder for a download."""
    parent = home() / "cache" / "downloads"
    parent.mkdir(parents=True, exist_ok=True)
    for old in parent.iterdir():
        # Another tab's download may be clearing the same folder.
        with suppress(OSError):
            if time.time() - old.stat().st_mtime > LIFETIME:
                shutil.rmtree(old)
    return Path(tempfile.mkdtemp(dir=parent))


def zipped(folder: Path) -> Path:
    archive = Path(shutil.make_archive(str(folder), "zip", folder))
    shutil.rmtree(folder)
    return archive


def file_name(*parts: str) -> str:
    """Join what a download was made from into a name that any system accepts."""
    words = (re.sub(r"[^\w.+]+", "-", part).strip("-.")[:LONGEST_PART] for part in parts)
    name = "_".join(filter(None, words))
    return name.encode()[:LONGEST_NAME].decode(errors="ignore")

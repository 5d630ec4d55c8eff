"""How much of the disk the workspace takes."""

import shutil
from pathlib import Path

from studio.media.files import visible_files
from studio.workspace.home import home

PARTS = {
    "labels": "Label revisions",
    "index": "Index of the datasets",
    "models": "Models",
    "runs": "Training runs",
    "unpacked": "Downloaded and unpacked datasets",
    "uploads": "Uploaded images",
    "videos": "Uploaded videos",
    "frames": "Frames sampled from videos",
    "predictions": "Uploaded predictions",
    "mongodb": "FiftyOne and its database",
    "cache": "Cache of predictions, previews and compiled models",
}


def megabytes(folder: Path) -> float:
    return round(sum(file.lstat().st_size for file in visible_files(folder)) / 1e6, 1)


def disk_use() -> dict[str, float]:
    """Megabytes by part."""
    return {title: megabytes(home() / name) for name, title in PARTS.items()}


def clear_cache() -> None:
    """Delete what is made again when needed, but not the graphs that loaded models still read."""
    made_again = ("predictions", "films", "downloads", "datasets", "unzipped", "picture-hashes")
    for name in (*made_again, "thumbnails"):
        shutil.rmtree(home() / "cache" / name, ignore_errors=True)

"""Files dropped on the page. Each is copied into the workspace under a name of its own."""

import re
import shutil
from itertools import count
from pathlib import Path
from threading import Lock

from backends.common.errors import NadirError
from backends.common.files import atomic_write, content_hash
from studio.media.images import IMAGE_SUFFIXES, raster_of, read_image
from studio.media.video import VIDEO_SUFFIXES, video_info
from studio.workspace.datasets import add_dataset, forget, library, remove_dataset
from studio.workspace.home import home

UPLOADS = "Uploads"
_keeping = Lock()


def keep_media(file: Path) -> Path:
    """Check an image or a video, and keep it."""
    if file.suffix.lower() in VIDEO_SUFFIXES:
        video_info(file)
        return _keep(file, home() / "videos")
    if file.suffix.lower() not in IMAGE_SUFFIXES:
        raise NadirError(
            f"{file.name} is no image or video; use JPEG, PNG, TIFF, WebP, MP4 or MOV."
        )
    if not raster_of(file):
        read_image(file)
    return _keep(file, home() / "uploads")


def uploads_dataset() -> str:
    """The library's name for the uploaded images."""
    forget((home() / "uploads").resolve())
    return add_dataset(home() / "uploads", UPLOADS)


def is_uploads(dataset: str) -> bool:
    """Tell whether a dataset of the library is the uploaded images, whatever it is called now."""
    entry = library().get(dataset)
    return entry is not None and Path(entry.path) == (home() / "uploads").resolve()


def delete_upload(file: Path) -> None:
    """Delete the workspace's copy of an image or a video. With the last image, its dataset goes."""
    images = (home() / "uploads").resolve()
    if file.parent.resolve() not in (images, (home() / "videos").resolve()):
        raise NadirError(f"{file.name} is one of your own files, which Nadir never deletes.")
    file.unlink()
    if file.parent.resolve() == images:
        forget(images)
        if not any(images.glob("[!.]*")):
            delete_uploaded_images()


def delete_uploaded_images() -> None:
    """Delete every uploaded image, and take their dataset out of the library."""
    for name in filter(is_uploads, library()):
        remove_dataset(name)
    shutil.rmtree(home() / "uploads", ignore_errors=True)


def video_names() -> list[str]:
    return sorted(file.name for file in (home() / "videos").glob("[!.]*"))


def _keep(file: Path, folder: Path) -> Path:
    """The same file again is the same file; another of that name gets a number."""
    stem = re.sub(r"^(\.|__MACOSX)", "_", file.stem)
    names = (f"{stem}-{n}{file.suffix}" if n > 1 else stem + file.suffix for n in count(1))
    with _keeping:
        places = (folder / name for name in names)
        target = next(p for p in places if not p.exists() or content_hash(p) == content_hash(file))
        if not target.exists():
            with atomic_write(target) as draft:
                shutil.copyfile(file, draft)
    return target

"""Fetching a VisDrone split into the library."""

import os
from pathlib import Path

import httpx
from filelock import FileLock

from backends.common.errors import NadirError
from studio.common.progress import Progress, quietly
from studio.workspace.archive import unpack
from studio.workspace.datasets import add_dataset
from studio.workspace.home import home

SOURCE = "https://github.com/ultralytics/assets/releases/download/v0.0.0"
SPLITS = ("test-dev", "val", "train")
"""The bundled weights have seen no image of the first."""


def download_visdrone(split: str, progress: Progress = quietly) -> str:
    """Gives the dataset's name in the library. `NADIR_VISDRONE_URL` names a mirror."""
    if split not in SPLITS:
        raise NadirError(f"VisDrone has no split called {split}; choose {', '.join(SPLITS)}.")
    name = f"VisDrone2019-DET-{split}"
    folder, archive = home() / "unpacked" / name, home() / "unpacked" / f"{name}.zip"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(home() / "download.lock"):
        if not folder.exists():
            _fetch(f"{os.environ.get('NADIR_VISDRONE_URL', SOURCE)}/{name}.zip", archive, progress)
            try:
                unpack(archive, folder, progress)
            except NadirError:
                archive.unlink()
                raise
        archive.unlink(missing_ok=True)
    return add_dataset(folder, f"VisDrone {split}")


def _fetch(url: str, file: Path, progress: Progress) -> None:
    """Continues from where an earlier attempt stopped, if the server allows it."""
    have = file.stat().st_size if file.exists() else 0
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    try:
        with httpx.stream("GET", url, headers=headers, follow_redirects=True, timeout=60) as reply:
            if reply.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
                return
            reply.raise_for_status()
            have = have if reply.status_code == httpx.codes.PARTIAL_CONTENT else 0
            total = have + int(reply.headers.get("Content-Length", -have))
            with file.open("ab" if have else "wb") as target:
                for chunk in reply.iter_bytes():
                    have += target.write(chunk)
                    progress(f"Downloading {file.name}, in kB", have // 1000, total // 1000)
    except httpx.HTTPError as error:
        reason = str(error).splitlines()[0] if str(error) else type(error).__name__
        raise NadirError(
            f"{file.name} could not be downloaded ({reason}); check the network and try again."
        ) from error

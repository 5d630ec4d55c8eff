"""A MongoDB of the workspace's own, on loopback, that ends when Nadir does."""

import asyncio
import shutil
import socket
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

from filelock import Timeout

from backends.common.errors import NadirError
from studio.common.progress import Progress
from studio.workspace.fiftyone_edits import database_folder, owner_lock, saved_marker

PACKAGE = "mongodb 8.0.*"
START_SECONDS = 90


def _prefix() -> Path:
    return database_folder() / "program"


def find_mongod() -> Path | None:
    """FiftyOne's own copy, one on the PATH, or the one that Nadir installed."""
    package = find_spec("fiftyone")
    places = [
        Path(folder, "db", "bin")
        for folder in (package and package.submodule_search_locations) or []
    ]
    if (_prefix() / "complete").exists():
        places += [_prefix() / "bin", _prefix() / "Library" / "bin"]
    found = (shutil.which("mongod", path=place) for place in (*places, None))
    return next((Path(path) for path in found if path), None)


def _install() -> Path:
    from rattler import VirtualPackage, install, solve

    async def fetch() -> None:
        packages = await solve(["conda-forge"], [PACKAGE], virtual_packages=VirtualPackage.detect())
        await install(packages, _prefix(), show_progress=False)

    try:
        asyncio.run(fetch())
    except Exception as error:  # rattler's errors share no narrower base class.
        raise NadirError(
            "FiftyOne needs MongoDB, which could not be fetched from conda-forge; check the "
            "network, or put `mongod` on the PATH."
        ) from error
    (_prefix() / "complete").touch()
    return find_mongod() or _prefix() / "bin" / "mongod"


class MongoDB:
    def __init__(self) -> None:
        self.folder = database_folder()
        self.port = 0
        self.process: subprocess.Popen[bytes] | None = None
        self.claim = owner_lock()

    @property
    def uri(self) -> str:
        return f"mongodb://127.0.0.1:{self.port}"

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def start(self, progress: Progress) -> None:
        """Does nothing if it runs. After a crash it returns on the port that FiftyOne knows."""
        if self.running:
            return
        (self.folder / "data").mkdir(parents=True, exist_ok=True)
        try:
            self.claim.acquire(timeout=1)
        except Timeout:
            raise NadirError(
                "Another Nadir has FiftyOne open on this workspace; use that one."
            ) from None
        saved_marker().unlink(missing_ok=True)
        if not (mongod := find_mongod()):
            progress("Installing MongoDB, which happens only once", 0, 0)
            mongod = _install()
        progress("Starting MongoDB", 0, 0)
        self.port = self.port or _free_port()
        deadline = time.monotonic() + START_SECONDS
        # The database of a Nadir that was just killed may still be closing its files.
        for pause in (0, 3, 10):
            time.sleep(pause)
            self._launch(mongod)
            while self.running and time.monotonic() < deadline:
                if _answers(self.port):
                    return
                time.sleep(0.1)
            self.stop()
        raise NadirError(f"MongoDB did not start; {self.folder / 'log.txt'} says why.")

    def _launch(self, mongod: Path) -> None:
        command = [
            sys.executable,
            "-P",
            "-m",
            "studio.explorer.tether",
            str(mongod),
            "--dbpath",
            str(self.folder / "data"),
            "--bind_ip",
            "127.0.0.1",
            "--port",
            str(self.port),
            "--wiredTigerCacheSizeGB",
            "1",
            "--quiet",
            *(["--nounixsocket"] if sys.platform != "win32" else []),
        ]
        with (self.folder / "log.txt").open("wb") as log:
            # In a session of its own, Ctrl-C does not stop it before edits are read back.
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True
            )

    def stop(self) -> None:
        if self.process:
            self.process.communicate()


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0

"""Fixtures for every test, and the rule that CI skips nothing."""

import os
import shutil
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Event, Thread

import pytest
from hypothesis import settings

from tests.helpers import SAMPLE, install_blobs

# The same examples on every run, so that a failure can be repeated.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def caches(tmp_path_factory):
    """Compiled models and MongoDB take long to make, so all tests' workspaces share them."""
    return Path(os.environ.get("NADIR_TEST_CACHE") or tmp_path_factory.mktemp("caches"))


@pytest.fixture(scope="session")
def new_home(tmp_path_factory, caches):
    def make():
        home = tmp_path_factory.mktemp("home")
        for part in ("cache/compiled", "mongodb/program"):
            (caches / part).mkdir(parents=True, exist_ok=True)
            (home / part).parent.mkdir(exist_ok=True)
            (home / part).symlink_to(caches / part)
        return home

    return make


@pytest.fixture(autouse=True)
def home(new_home, monkeypatch):
    folder = new_home()
    monkeypatch.setenv("NADIR_HOME", str(folder))
    return folder


@pytest.fixture(scope="session")
def shared():
    if not (folder := os.environ.get("NADIR_TEST_DATA")):
        pytest.skip("needs real data: set NADIR_TEST_DATA to a folder with data/ and reference/")
    return Path(folder)


@pytest.fixture(scope="session")
def holdout(shared):
    return shared / "data/visdrone/holdout"


@pytest.fixture
def sample(tmp_path):
    """A copy of the bundled sample, which a test may change."""
    return Path(shutil.copytree(SAMPLE, tmp_path / "streets"))


@pytest.fixture
def blobs(tmp_path_factory, monkeypatch):
    """The name of a model that finds red and blue patches exactly."""
    monkeypatch.syspath_prepend(install_blobs(tmp_path_factory.mktemp("plugin")))
    return "blobs"


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A loopback server for one zip. It stalls halfway until `flowing` is set."""
    content = Path(
        shutil.make_archive(tmp_path / "split", "zip", SAMPLE.parent, SAMPLE.name)
    ).read_bytes()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path != "/VisDrone2019-DET-test-dev.zip":
                return self.send_error(404)
            server.starts.append(start := int(self.headers.get("Range", "bytes=0-")[6:-1]))
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", len(content) - start)
            self.end_headers()
            self.wfile.write(content[start : len(content) // 2])
            if server.flowing.wait(60):
                self.wfile.write(content[max(start, len(content) // 2) :])

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.starts, server.flowing, server.handle_error = [], Event(), lambda *_: None
    Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("NADIR_VISDRONE_URL", f"http://127.0.0.1:{server.server_port}")
    yield server
    server.shutdown()


def pytest_collection_modifyitems(items):
    """The longest files go first, so that both workers end at about the same time."""
    longest = ("e2e", "integration")
    rank = {folder: i for i, folder in enumerate(longest)}
    items.sort(
        key=lambda item: rank.get(item.path.relative_to(Path(__file__).parent).parts[0], len(rank))
    )


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("NADIR_TEST_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nTests were skipped, and NADIR_TEST_NO_SKIPS forbids that.")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED

"""Fixtures for every test, and the rule that CI skips nothing."""

import os
import shutil
from pathlib import Path

import pytest

from tests.helpers import SAMPLE, install_blobs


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


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("NADIR_TEST_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nTests were skipped, and NADIR_TEST_NO_SKIPS forbids that.")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED

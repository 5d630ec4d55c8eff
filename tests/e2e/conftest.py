"""A real studio process, and a real browser to use it with."""

import os
import shutil
import socket
import subprocess
from unittest import mock
from urllib.parse import urlencode

import httpx
import psutil
import pytest
from playwright.sync_api import Error, sync_playwright

from studio.workspace.datasets import add_dataset
from tests.e2e.user import User
from tests.helpers import NADIR, wait_for

QUICK_PAIR = ("yolov5n-p2", "bpim-n")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_makereport(call):
    """Put what each open page shows into a failure's message."""
    for user in list(User.present) if call.excinfo else ():
        try:
            call.excinfo.value.add_note(user.situation())
        except Error as error:
            call.excinfo.value.add_note(f"The page does not answer: {error}")


class Studio:
    def __init__(self, home, *options, **environment):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.home = home
        self.url = f"http://127.0.0.1:{self.port}"
        self.command = [
            *NADIR,
            "serve",
            "--port",
            str(self.port),
            "--no-browser",
            *map(str, options),
        ]
        self.environment = os.environ | {"NADIR_HOME": str(home)} | environment

    def start(self):
        self.process = subprocess.Popen(self.command, env=self.environment)
        wait_for(self.answers, 180)
        return self

    def answers(self):
        assert self.process.poll() is None, "the studio ended"
        try:
            return httpx.get(self.url, timeout=120)
        except httpx.TransportError:
            return None

    @property
    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def restart(self):
        self.process.terminate()
        self.process.wait()
        self.start()

    def add_dataset(self, folder):
        """Put a folder in this studio's library, and return its name there."""
        with mock.patch.dict(os.environ, NADIR_HOME=str(self.home)):
            return add_dataset(folder)

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture(scope="session")
def studios():
    started = []

    def start(*arguments, **environment):
        started.append(Studio(*arguments, **environment))
        return started[-1].start()

    yield start
    for each in started:
        each.kill()


@pytest.fixture(scope="session")
def studio(studios, new_home):
    """Starting one takes a while, so most tests share this."""
    return studios(new_home())


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running, which tests in other files must not meet."""
    program = (
        os.environ.get("NADIR_TEST_BROWSER")
        or shutil.which("chromium")
        or shutil.which("google-chrome")
    )
    if not program:
        pytest.skip("needs a browser: put chromium on the PATH, or set NADIR_TEST_BROWSER")
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture
def visit(browser, request):
    """Opens the page as a new user. No script of ours may fail, nor anything leave the machine."""
    users = []

    def open_page(studio, models=QUICK_PAIR, choice=None, **options):
        context = browser.new_context(viewport={"width": 1280, "height": 800}, **options)
        query = urlencode(dict(zip("ab", models, strict=False)) | (choice or {}))
        users.append(user := User(context, studio.url, f"/?{query}"))
        return user

    yield open_page
    for i, user in enumerate(users):
        user.shot(f"{request.node.name}-end-{i}")
        user.page.context.close()
    assert [problem for user in users for problem in user.problems] == []

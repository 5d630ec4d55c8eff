"""What the server answers before the page is built."""

from contextlib import asynccontextmanager
from threading import Event

from fastapi import FastAPI
from fastapi.testclient import TestClient

from studio.ui.starting import Starting


def test_a_browser_gets_the_picture_at_once_and_the_page_once_that_has_started():
    may_build = Event()
    steps = []

    @asynccontextmanager
    async def lifespan(app):
        steps.append("started")
        yield
        steps.append("stopped")

    def build():
        may_build.wait(60)
        app = FastAPI(lifespan=lifespan)
        app.get("/")(lambda: steps)
        return app

    as_browser = {"Accept": "text/html"}
    with TestClient(Starting(build)) as client:
        assert "opening.js" in client.get("/", headers=as_browser).text
        assert "<image" in client.get("/nadir/opening?address=").text and steps == []
        may_build.set()
        assert client.get("/").json() == client.get("/", headers=as_browser).json() == ["started"]
    assert steps == ["started", "stopped"]

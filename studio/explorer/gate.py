"""The FiftyOne App as part of Nadir's own server, so that one port and one login cover both."""

import json
from collections.abc import Callable
from threading import Lock
from urllib.parse import quote

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

PREFIX = "/fiftyone"
ROUTES = {
    "",
    "aggregate",
    "assets",
    "dataset",
    "datasets",
    "event",
    "events",
    "favicon.ico",
    "features",
    "fiftyone",
    "graphql",
    "media",
    "ontologies",
    "operators",
    "plugins",
    "sort",
    "tag",
    "tagging",
    "values",
}
"""What browsing and editing labels need. Several of its other routes read files."""


class Gate:
    def __init__(self, lock: Lock, on_edit: Callable[[], None]) -> None:
        self.lock = lock
        """Held while the App edits. It writes back a whole sample, and would undo a pull's note."""
        self.on_edit = on_edit
        """Called after each request that may have changed a label."""
        self.versions: dict[str, str] = {}
        """What was last pushed to each dataset, so that a page can tell when it is behind."""
        self.app: ASGIApp | None = None
        self.media: set[str] = set()
        """The only files that the App may serve. By itself it would serve any on the machine."""
        self.runs_operators = True
        """Some of FiftyOne's operators list and export files."""

    def open(self) -> None:
        from fiftyone.server.app import app

        self.app = app

    def path_to(self, dataset_name: str) -> str:
        return f"{PREFIX}/datasets/{quote(dataset_name)}?proxy={PREFIX}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"].removeprefix(PREFIX) or "/"
        if path == "/versions":
            return await JSONResponse(list(self.versions.values()))(scope, receive, send)
        if not (self.app and self._allows(path, QueryParams(scope["query_string"]))):
            return await PlainTextResponse("Not found", 404)(scope, receive, send)
        writes = scope.get("method", "GET") != "GET"
        if writes and path == "/events":
            receive = await _session_of_its_own(scope, receive)
        inner = {**scope, "path": path, "raw_path": path.encode(), "root_path": ""}
        edits_sample = writes and path.startswith("/dataset/")
        if edits_sample:
            await run_in_threadpool(self.lock.acquire)
        try:
            await self.app(inner, receive, send)
        finally:
            if edits_sample:
                self.lock.release()
        if edits_sample or (writes and path.startswith("/operators/execute")):
            self.on_edit()

    def _allows(self, path: str, query: QueryParams) -> bool:
        route = path.split("/")[1]
        if route == "media":
            return set(query.getlist("filepath")) <= self.media
        if route == "operators" and path not in ("/operators", "/operators/resolve-placements"):
            return self.runs_operators
        return route in ROUTES


async def _session_of_its_own(scope: Scope, receive: Receive) -> Receive:
    """Make an App that is starting show what its address says, and follow no other tab.

    FiftyOne's server keeps one view for all, which may be of patches that a push has replaced.
    """
    from fiftyone.server.events import get_state

    state = get_state()
    state.dataset = None
    state.view = None
    subscription = await Request(scope, receive).json() | {"events": []}
    waiting = [{"type": "http.request", "body": json.dumps(subscription).encode()}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay

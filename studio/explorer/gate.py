"""The FiftyOne App as part of Nadir's own server, so that one port and one login cover both."""

from starlette.datastructures import QueryParams
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

PREFIX = "/fiftyone"
ROUTES = {
    "", "aggregate", "assets", "dataset", "datasets", "event", "events", "favicon.ico", "features",
    "fiftyone", "graphql", "media", "ontologies", "operators", "plugins", "sort", "tag", "tagging",
    "values",
}  # fmt: skip
"""What browsing and editing labels need. Several of its other routes read files."""


class Gate:
    def __init__(self) -> None:
        self.app: ASGIApp | None = None
        self.media: set[str] = set()
        """The only files that the App may serve. By itself it would serve any on the machine."""
        self.runs_operators = True
        """Some of FiftyOne's operators list and export files."""

    def path_to(self, dataset_name: str) -> str:
        return f"{PREFIX}/datasets/{dataset_name}?proxy={PREFIX}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"].removeprefix(PREFIX) or "/"
        if self.app and self._allows(path, QueryParams(scope["query_string"])):
            inner = {**scope, "path": path, "raw_path": path.encode(), "root_path": ""}
            await self.app(inner, receive, send)
        else:
            await PlainTextResponse("Not found", 404)(scope, receive, send)

    def _allows(self, path: str, query: QueryParams) -> bool:
        route = path.split("/")[1]
        if route == "media":
            return set(query.getlist("filepath")) <= self.media
        if route == "operators" and path not in ("/operators", "/operators/resolve-placements"):
            return self.runs_operators
        return route in ROUTES

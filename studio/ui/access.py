"""Who may use the studio, and which of the machine's files it may read for them."""

import base64
import ipaddress
import secrets
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from backends.common.errors import NadirError
from studio.formats.read_dataset import places_read
from studio.media.files import links_in
from studio.workspace.home import ASSETS, WEIGHTS, home

USER = "nadir"
MAX_UPLOAD = 8 * 2**30
MAX_REQUEST = 64 * 2**20
"""Bytes of any request but an upload."""
# The browser may load nothing from elsewhere, whatever Gradio's or FiftyOne's pages ask for.
POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'self'"
OPEN_FOLDERS = ("uploads", "videos", "frames", "unpacked", "models", "predictions", "runs")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass
class Access:
    password: str | None = None
    """None on loopback, where the user is the machine's own."""
    folders: list[Path] | None = None
    """Those that may be read, beside the workspace's own. None allows any."""

    def may_read(self, path: Path) -> bool:
        if self.folders is None:
            return True
        roots = [*self.folders, ASSETS, WEIGHTS, *(home() / name for name in OPEN_FOLDERS)]
        real = path.expanduser().resolve()
        return any(real.is_relative_to(_real(root)) for root in roots)

    def readable(self, path: Path) -> Path:
        """A folder is refused whole if any link in it leads out, so no reader need check again."""
        if self.folders is None:
            return path
        inner = links_in(path.expanduser()) if path.expanduser().is_dir() else ()
        for each in chain([path], inner):
            if not self.may_read(each):
                raise NadirError(
                    f"{each} leads outside the folders that this studio was started with."
                )
        return path

    def readable_dataset(self, path: Path) -> Path:
        """Check every place that opening a dataset reads, such as those that a data.yaml names."""
        self.readable(path)
        real = path.expanduser().resolve()
        if self.folders is not None and real.suffix.lower() != ".zip":
            for place in places_read(real):
                self.readable(place)
        return path


ACCESS = Access()
_real = cache(Path.resolve)


class Guard:
    """In front of every route, FiftyOne's too."""

    def __init__(self, app: ASGIApp):
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.append("Content-Security-Policy", POLICY)
                headers["X-Content-Type-Options"] = "nosniff"
            await send(message)

        refusal = None if scope["type"] == "lifespan" else _refusal(scope)
        await (refusal or self.app)(scope, receive, send_with_policy)


def _refusal(scope: Scope) -> Response | None:
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    origin = headers.get("origin")
    # Another site's page can make a browser send requests here, also under a name of its own.
    renamed = ACCESS.password is None and not is_loopback(urlsplit(f"//{host}").hostname or "")
    if renamed or (origin and urlsplit(origin).netloc != host):
        return PlainTextResponse("This studio answers only its own page.", 403)
    if ACCESS.password is not None:
        expected = b"Basic " + base64.b64encode(f"{USER}:{ACCESS.password}".encode())
        if not secrets.compare_digest(headers.get("authorization", "").encode("latin-1"), expected):
            return PlainTextResponse("Log in.", 401, {"WWW-Authenticate": 'Basic realm="Nadir"'})
    limit = MAX_UPLOAD if scope["path"].endswith("/upload") else MAX_REQUEST
    if int(headers.get("content-length", 0)) > limit:
        return PlainTextResponse(f"That is over the limit of {limit // 2**20:,} MiB.", 413)
    # Gradio would fetch or redirect to any address that it is handed here.
    if scope["path"].startswith(("/gradio_api/proxy=", "/gradio_api/file=http")):
        return PlainTextResponse("Not found", 404)
    return None

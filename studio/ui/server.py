"""The one web server: the page, its files, its JSON routes and FiftyOne."""

import errno
import os
import secrets
import socket
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from threading import Thread

import uvicorn
from fastapi import FastAPI
from starlette.types import ASGIApp

from backends.common.errors import NadirError
from studio.explorer.gate import PREFIX
from studio.explorer.session import EXPLORER
from studio.ui.access import ACCESS, USER, Guard, is_loopback
from studio.ui.ahead import AHEAD
from studio.ui.starting import Starting

USUAL_PORTS = range(7860, 7900)


def run_server(host: str, port: int | None, folders: list[Path], open_browser: bool) -> None:
    listener = _listen(host, port)
    if folders or not is_loopback(host):
        ACCESS.folders = folders
        # FiftyOne's operators can read any file.
        EXPLORER.gate.runs_operators = False
    if not is_loopback(host):
        ACCESS.password = os.environ.get("NADIR_PASSWORD") or secrets.token_urlsafe(12)
        known = "NADIR_PASSWORD" if os.environ.get("NADIR_PASSWORD") else ACCESS.password
        print(f"Log in as {USER}, with the password {known}", flush=True)
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    _serve(Starting(_page), listener, "/", "Nadir", open_browser)
    AHEAD.stop()


def _page() -> FastAPI:
    from studio.ui.page import add_page

    app = add_page(_base())
    # What the first screen needs loads while the browser is fetching the page.
    Thread(target=import_module, args=["studio.ui.scenes"], daemon=True).start()
    return app


def run_fiftyone(push: Callable[[], str], port: int | None, open_browser: bool) -> None:
    """FiftyOne without the studio's own screens. `push` gives the path to open."""
    listener = _listen("127.0.0.1", port)
    _serve(_base(), listener, push(), "FiftyOne", open_browser)


def _base() -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.mount(PREFIX, EXPLORER.gate)
    return app


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for candidate in USUAL_PORTS if port is None else [port]:
        try:
            return socket.create_server((host, candidate), family=family)
        except (OSError, OverflowError) as error:
            if getattr(error, "errno", None) != errno.EADDRINUSE:
                raise NadirError(f"Nadir cannot listen on {host}:{candidate} ({error}).") from None
    raise NadirError(f"Port {candidate} is taken; choose another with --port.")


def _serve(
    app: ASGIApp, listener: socket.socket, path: str, title: str, open_browser: bool
) -> None:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    address = f"http://{f'[{host}]' if ':' in host else host}:{port}{path}"
    print(f"{title} is at {address} (Ctrl-C stops it)", flush=True)
    # Without a display, `webbrowser` would start a text browser in this terminal.
    has_display = (
        os.name == "nt"
        or os.uname().sysname == "Darwin"
        or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)
    )
    if open_browser and has_display:
        Thread(target=webbrowser.open, args=[address], daemon=True).start()
    config = uvicorn.Config(
        Guard(app), log_level="critical", timeout_graceful_shutdown=1, ws="none"
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])

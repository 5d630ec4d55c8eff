"""The page, put together from its screens."""

from collections.abc import AsyncIterator
from importlib.util import find_spec
from pathlib import Path

import gradio as gr
from fastapi import Depends, FastAPI, Request
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from backends.common.errors import NadirError
from studio.datasets.revisions import Conflict
from studio.ui import drop, editor_routes, opening, pictures, strip, studies, work
from studio.ui.access import MAX_UPLOAD
from studio.ui.ahead import AHEAD
from studio.ui.frame import Frame
from studio.ui.screens import (
    annotate,
    compare,
    detect,
    errors,
    evaluate,
    explain,
    library,
    library_datasets,
    train,
)
from studio.workspace.home import ASSETS

SCREENS = {
    "library": library,
    "detect": detect,
    "compare": compare,
    "explain": explain,
    "evaluate": evaluate,
    "errors": errors,
    "annotate": annotate,
    "train": train,
}
HEAD = "".join(
    f'<link rel="stylesheet" href="/nadir/assets/css/{name}.css">'
    for name in ("frame", "page", "viewer", "editor", "study", "player", "library")
)
UPLOAD_LIFETIME = 3600
"""Seconds for which Gradio keeps its own copy of an upload."""


def build_page() -> gr.Blocks:
    lifetime = (UPLOAD_LIFETIME, UPLOAD_LIFETIME)
    with gr.Blocks(
        title="Nadir", analytics_enabled=False, fill_width=True, delete_cache=lifetime
    ) as page:
        frame = Frame(list(SCREENS))
        with frame.tabs:
            for name, screen in SCREENS.items():
                with frame.screen(name):
                    screen.build(frame)
        frame.wire()
        drop.wire(frame)
    return page


def add_page(app: FastAPI) -> FastAPI:
    app.include_router(work.router)
    for routes in (pictures, strip, opening, drop, library_datasets, editor_routes, studies):
        app.include_router(routes.router, dependencies=[Depends(_ahead_paused)])
    app.add_middleware(opening.WithOpening)
    app.add_api_route("/nadir/plotly.js", _plotly)
    app.mount("/nadir/assets", StaticFiles(directory=ASSETS))
    app.add_exception_handler(NadirError, _explained)
    app.add_exception_handler(Exception, _failed)
    theme = gr.themes.Default(
        primary_hue="blue",
        neutral_hue="slate",
        spacing_size="sm",
        font=["system-ui", "sans-serif"],
        font_mono=["ui-monospace", "monospace"],
    )
    return gr.mount_gradio_app(
        app,
        build_page(),
        "/",
        theme=theme,
        head=HEAD,
        favicon_path=str(ASSETS / "icon.svg"),
        footer_links=[],
        run_history=False,
        enable_monitoring=False,
        ssr_mode=False,
        pwa=False,
        mcp_server=False,
        max_file_size=MAX_UPLOAD,
    )


async def _ahead_paused() -> AsyncIterator[None]:
    with AHEAD.paused():
        yield


def _plotly() -> FileResponse:
    package = find_spec("plotly")
    assert package and package.origin
    return FileResponse(Path(package.origin).parent / "package_data" / "plotly.min.js")


def _explained(request: Request, error: Exception) -> JSONResponse:
    status = 409 if isinstance(error, Conflict) else 422
    return JSONResponse({"message": work.sentence_for(error)}, status)


def _failed(request: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"message": work.sentence_for(error, request.url.path)}, 500)

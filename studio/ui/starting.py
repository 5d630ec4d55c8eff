"""Answering at once, while Gradio takes its seconds to import."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cached_property

from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import Headers
from starlette.types import Receive, Scope, Send

from studio.ui import opening, pictures
from studio.workspace.home import ASSETS

EARLY_PATHS = ("/nadir/assets/", "/nadir/opening", "/nadir/files/")
# Any other request is answered once the page is there, which is what the script waits for.
WAITING_PAGE = (
    b'<!doctype html><title>Nadir</title><link rel="icon" href="/nadir/assets/icon.svg">'
    + opening.EARLY_TAGS
    + b'<body class="starting"><h1>Nadir</h1>'
    + b'<script>fetch("/nadir/jobs/none").then(() => location.reload())</script>'
)


class Starting:
    """Shows a browser the opening picture until an app is built, and holds other requests back."""

    def __init__(self, build: Callable[[], FastAPI]):
        self._build = build
        self._running: asyncio.Task[None] | None = None
        self._early = FastAPI(openapi_url=None, lifespan=self._lifespan)
        self._early.include_router(opening.router)
        self._early.include_router(pictures.router)
        self._early.mount("/nadir/assets", StaticFiles(directory=ASSETS))

    @cached_property
    def _built(self) -> Future[FastAPI]:
        return ThreadPoolExecutor(1).submit(self._build)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._early(scope, receive, send)
        if self._running and not self._running.done():
            if scope["path"].startswith(EARLY_PATHS):
                return await self._early(scope, receive, send)
            if scope["path"] == "/" and "text/html" in Headers(scope=scope).get("accept", ""):
                page = HTMLResponse(WAITING_PAGE, headers={"Cache-Control": "no-store"})
                return await page(scope, receive, send)
            await asyncio.shield(self._running)
        await self._built.result()(scope, receive, send)

    @asynccontextmanager
    async def _lifespan(self, _: FastAPI) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            self._running = asyncio.create_task(self._run(stack))
            yield
            self._running.cancel()

    async def _run(self, stack: AsyncExitStack) -> None:
        """Build the app, and run its own start-up, which is where Gradio starts its queue."""
        try:
            app = await asyncio.wrap_future(self._built)
            await stack.enter_async_context(app.router.lifespan_context(app))
        except Exception:
            logging.getLogger("nadir").exception("The page could not be built.")
            os._exit(1)

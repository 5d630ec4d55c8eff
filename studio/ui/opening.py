"""The picture that shows while Gradio and the model are still loading.

Its boxes are the last that Detect showed, or on a first start those that ship with the sample.
Either is used only for the very weights, settings and image that it was detected with.
`python -m studio.ui.opening` detects the sample's anew, after the default model has changed.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

from fastapi import APIRouter
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, ValidationError
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from backends.common.files import write_text
from studio.common.palette import CLASS_COLOURS
from studio.common.progress import quietly
from studio.media.images import browser_ready
from studio.reports.templates import TEMPLATES
from studio.ui import pickers
from studio.ui.choice import Choice
from studio.ui.legend import hidden_classes
from studio.ui.pictures import picture_of
from studio.workspace.home import ASSETS, home
from studio.workspace.renditions import MAX_SIDE

BUNDLED = ASSETS / "opening.json"
MOST_BOXES = 2000
EARLY_TAGS = (
    b'<link rel="stylesheet" href="/nadir/assets/css/frame.css">'
    b'<script type="module" async src="/nadir/assets/js/opening.js"></script>'
)

router = APIRouter(prefix="/nadir")


class Outline(BaseModel):
    name: str
    class_id: int
    corners: list[float]


class Opening(BaseModel):
    key: str
    outlines: list[Outline]


@router.get("/opening", response_class=HTMLResponse)
def opening(address: str) -> str:
    choice, _ = pickers.changed(Choice.from_address(address), {})
    if choice.screen != "detect" or choice.video:
        return ""
    saved = saved_outlines(choice)
    # Making a picture that a browser can show is Detect's work, and is not done twice.
    if saved is None and not browser_ready(choice.sample.path, MAX_SIDE):
        return ""
    hidden = hidden_classes(choice, [outline.name for outline in saved or []])
    outlines = [
        {"corners": each.corners, "colour": CLASS_COLOURS[each.class_id % len(CLASS_COLOURS)]}
        for each in saved or []
        if each.name not in hidden
    ]
    template = TEMPLATES.get_template("opening.html")
    return template.render(picture=picture_of(choice.sample.path), outlines=outlines)


def saved_outlines(choice: Choice) -> list[Outline] | None:
    key = _key(choice)
    for file in (_last(), BUNDLED):
        with suppress(OSError, ValidationError):
            if key and (saved := Opening.model_validate_json(file.read_bytes())).key == key:
                return saved.outlines
    return None


def save_outlines(choice: Choice, layer: dict[str, Any], file: Path | None = None) -> None:
    """Keep the boxes that a layer of Detect's scene shows, for the next time the page opens."""
    rows = [row for row in layer["boxes"] if row[4] >= layer["threshold"]]
    if len(rows) > MOST_BOXES or not (key := _key(choice)):
        return
    outlines = [
        Outline(name=layer["classes"][int(row[5])], class_id=int(row[5]), corners=_corners(row))
        for row in rows
    ]
    write_text(file or _last(), Opening(key=key, outlines=outlines).model_dump_json())


def _corners(row: list[float]) -> list[float]:
    left, top, right, bottom = (round(side, 1) for side in row[:4])
    return row[9:] or [left, top, right, top, right, bottom, left, bottom]


def _key(choice: Choice) -> str:
    """Name what decides the boxes. Imported predictions get no key, as their files may change."""
    run = choice.runs[choice.only_side]
    if not run.is_model:
        return ""
    model = run.model()
    threshold = choice.thresholds.get(choice.only_side, model.card.threshold)
    return f"{model.key}-{choice.sample.content_hash}-{threshold}"


def _last() -> Path:
    return home() / "cache" / "opening.json"


class WithOpening:
    """Adds the opening's script to the HTML, since Gradio adds `head` only once it has loaded."""

    def __init__(self, app: ASGIApp):
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or (scope["method"], scope["path"]) != ("GET", "/"):
            return await self.app(scope, receive, send)

        async def send_with_tags(message: Message) -> None:
            if message["type"] == "http.response.start":
                del MutableHeaders(scope=message)["content-length"]
            elif body := message.get("body"):
                message["body"] = body.replace(b"<style>", EARLY_TAGS + b"<style>", 1)
            await send(message)

        del MutableHeaders(scope=scope)["accept-encoding"]
        await self.app(scope, receive, send_with_tags)


if __name__ == "__main__":
    from studio.ui.scenes import image_scene

    first, _ = pickers.changed(Choice(), {})
    scene = image_scene(first, [first.only_side], quietly, judged=False)
    save_outlines(first, scene["models"][0], BUNDLED)

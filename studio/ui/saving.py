"""The routes behind every Save menu: a chart or a view, as a file for print."""

from typing import Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel, ValidationError

from backends.common.errors import NadirError
from studio.media.picture import open_picture
from studio.ui.access import ACCESS
from studio.ui.choice import Choice
from studio.ui.downloads import download_folder, file_name
from studio.ui.pictures import file_url

Format = Literal["pdf", "svg", "png"]

router = APIRouter(prefix="/save")


class ShownChart(BaseModel):
    title: str
    data: list[dict[str, Any]]
    layout: dict[str, Any]


@router.post("/chart")
def save_chart(format: Format, chart: ShownChart) -> dict[str, str]:
    from studio.reports.printed_chart import write_chart

    path = download_folder() / f"{file_name(chart.title) or 'chart'}.{format}"
    write_chart(chart.data, chart.layout, path)
    return {"url": file_url(path)}


@router.post("/view")
def save_view(format: Format, address: str, view: dict[str, Any]) -> dict[str, str]:
    from studio.annotation.frames import frame_at
    from studio.reports.printed_view import ShownView, write_view

    try:
        shown = ShownView.model_validate(view)
    except ValidationError:
        raise NadirError("This view cannot be saved; reload the page, and save again.") from None
    choice = Choice.from_address(address)
    folder = download_folder()
    if choice.video:
        image = frame_at(choice.video, shown.seconds, folder)
    else:
        image = ACCESS.readable(choice.sample.path)
    path = folder / f"{file_name(image.stem, choice.screen)}.{format}"
    write_view(shown, open_picture(image), path)
    return {"url": file_url(path)}

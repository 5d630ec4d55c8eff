"""`nadir explain`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from typer import Option

from backends.common.errors import NadirError
from backends.common.files import atomic_write
from studio.cli.terminal import Device, ModelName, Scale, WholeImage, working
from studio.common.scales import AUTO
from studio.explain.settings import DEFAULTS, DEPTHS, METHODS, OPACITY, Settings

if TYPE_CHECKING:
    from backends.common.network import Depth
    from backends.detector import Pixels
    from studio.explain.canvas import Heat, Heatmap

SIGNATURE = "Nadir heatmap"
"""The `Software` field of an overlay, which tells it from the user's own images."""


def explain(
    image: Path,
    model: ModelName,
    out: Annotated[Path, Option(help="A .png for the overlay, or a .npy for the raw map.")],
    class_name: Annotated[str | None, Option("--class", help="Explain only this class.")] = None,
    box: Annotated[
        str | None, Option(help="Explain one object: left,top,right,bottom, or four corners.")
    ] = None,
    method: Annotated[str, Option(help=f"One of {', '.join(METHODS)}.")] = DEFAULTS.method,
    depth: Annotated[str, Option(help=f"One of {', '.join(DEPTHS)}.")] = DEFAULTS.depth,
    confidence: Annotated[float | None, Option(help="By default the card's threshold.")] = None,
    opacity: Annotated[float, Option(min=0, max=1, help="Of the heat in an overlay.")] = OPACITY,
    scale: Scale = None,
    whole_image: WholeImage = False,
    device: Device = "auto",
) -> None:
    """Show with a heatmap what a model's detections rest on."""
    settings = Settings(method, cast("Depth", depth), confidence, one_per_object=True)
    outline = _parse_box(box) if box else None
    if whole_image and scale not in (None, AUTO):
        raise NadirError("--whole-image sets the scale itself; leave out --scale.")
    if image.is_dir():
        raise NadirError(f"{image} is a folder; give one of its images.")
    _check_out(out, image)

    from backends.common.device import use_device
    from studio.explain.heatmaps import explain_image, explain_object
    from studio.explain.sources import known_class_ids, scale_for_map
    from studio.explain.trust import measure_trust
    from studio.inference.grid import check_scale
    from studio.workspace.models import find_model

    check_scale(scale)
    use_device(device)
    chosen = find_model(model).untiled() if whole_image else find_model(model).scaled(scale)
    names = [class_name] if class_name else []
    known_class_ids(chosen.card, names)
    with working() as progress:
        image_scale = scale_for_map(chosen, image)
        chosen = chosen.scaled(image_scale.value)
        if outline:
            heatmap = explain_object(chosen, image, outline, names, progress, settings)
        else:
            heatmap = explain_image(chosen, image, names, progress, settings)
        trust = measure_trust(chosen, image, heatmap, progress)
        pixels, heat, part = _layers(heatmap, image)
        _write(pixels, heat, heatmap.caption, out, opacity)
    print(f"{heatmap.caption}, written to {out}{part}")
    print(image_scale)
    if heatmap.diagnosis:
        print(heatmap.diagnosis)
    if trust:
        print(trust.sentence)


def _check_out(out: Path, image: Path) -> None:
    if (suffix := out.suffix.lower()) not in (".png", ".npy"):
        raise NadirError(f"{out.name} must end in .png or .npy.")
    if not out.exists():
        return
    if out.resolve() == image.resolve() or (suffix == ".png" and not _is_overlay(out)):
        raise NadirError(f"The result would replace {out.name}; choose another name.")


def _is_overlay(path: Path) -> bool:
    from PIL import Image

    try:
        with Image.open(path) as earlier:
            return earlier.info.get("Software") == SIGNATURE
    except (OSError, Image.DecompressionBombError):
        return False


def _layers(heatmap: "Heatmap", image: Path) -> tuple["Pixels", "Heat", str]:
    """Return the image and its heat at one size, and words for the part if it is not the whole."""
    from studio.media.images import LARGE_PIXELS, image_size, read_image
    from studio.media.picture import open_picture

    size = image_size(image)
    if math.prod(size) <= LARGE_PIXELS:
        return read_image(image), heatmap.at_image_size(size), ""
    part = f" for the part {','.join(map(str, heatmap.frame))} of this large image"
    return open_picture(image).read(heatmap.window), heatmap.heat, part


def _write(pixels: "Pixels", heat: "Heat", caption: str, out: Path, opacity: float) -> None:
    import numpy as np
    from PIL import Image, PngImagePlugin

    from studio.explain.colours import draw_heat

    with atomic_write(out) as draft, draft.open("wb") as file:
        if out.suffix.lower() == ".npy":
            np.save(file, heat)
            return
        fields = PngImagePlugin.PngInfo()
        fields.add_text("Software", SIGNATURE)
        fields.add_text("Description", caption)
        Image.fromarray(draw_heat(pixels, heat, opacity)).save(file, "PNG", pnginfo=fields)


def _parse_box(text: str) -> list[float]:
    from studio.datasets.labels import box_around, checked_box
    from studio.formats.text import numbers

    try:
        values = numbers(text.split(","))
        hull = checked_box(box_around(values) if len(values) == 8 else values)
        return values if len(values) == 8 else hull
    except ValueError:
        raise NadirError(
            f"Write the box as left,top,right,bottom in pixels, not as {text}; "
            "the last two are its far corner, and not its size."
        ) from None

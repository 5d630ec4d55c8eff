"""`nadir explain`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from typer import Option

from backends.common.errors import NadirError
from backends.common.files import atomic_write
from studio.cli.terminal import Device, ModelName, Scale, WholeImage, working
from studio.explain.settings import DEFAULTS, DEPTHS, METHODS, Settings

if TYPE_CHECKING:
    from backends.common.network import Depth
    from studio.explain.canvas import Heatmap

SIGNATURE = "Nadir heatmap"
"""The `Software` field of an overlay, which tells it from the user's own images."""


def explain(
    image: Path,
    model: ModelName,
    out: Annotated[Path, Option(help="A .png for the overlay, or a .npy for the raw map.")],
    class_name: Annotated[str | None, Option("--class", help="Explain only this class.")] = None,
    box: Annotated[str | None, Option(help="Explain one object: left,top,right,bottom.")] = None,
    method: Annotated[str, Option(help=f"One of {', '.join(METHODS)}.")] = DEFAULTS.method,
    depth: Annotated[str, Option(help=f"One of {', '.join(DEPTHS)}.")] = DEFAULTS.depth,
    confidence: Annotated[float | None, Option(help="By default the card's threshold.")] = None,
    opacity: Annotated[float, Option(min=0, max=1, help="Of the heat in an overlay.")] = 0.75,
    scale: Scale = None,
    whole_image: WholeImage = False,
    device: Device = "auto",
) -> None:
    """Show with a heatmap what a model's detections rest on."""
    settings = Settings(method, cast("Depth", depth), confidence, one_per_object=True)
    xyxy = _parse_box(box) if box else None
    if whole_image and scale is not None:
        raise NadirError("--whole-image sets the scale itself; leave out --scale.")
    _check_out(out, image)

    from backends.common.device import use_device
    from studio.explain.heatmaps import explain_image, explain_object
    from studio.explain.sources import known_class_ids
    from studio.explain.trust import measure_trust
    from studio.workspace.models import find_model

    use_device(device)
    chosen = find_model(model).untiled() if whole_image else find_model(model).scaled(scale)
    names = [class_name] if class_name else []
    known_class_ids(chosen.card, names)
    with working() as progress:
        if xyxy:
            heatmap = explain_object(chosen, image, xyxy, names, progress, settings)
        else:
            heatmap = explain_image(chosen, image, names, progress, settings)
        trust = measure_trust(chosen, image, heatmap, progress)
        _write(heatmap, image, out, opacity)
    print(f"{heatmap.caption}, written to {out}")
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


def _write(heatmap: "Heatmap", image: Path, out: Path, opacity: float) -> None:
    import numpy as np
    from PIL import Image, PngImagePlugin

    from studio.explain.colours import draw_heat
    from studio.media.images import read_image

    pixels = read_image(image)
    heat = heatmap.at_image_size((pixels.shape[1], pixels.shape[0]))
    with atomic_write(out) as draft, draft.open("wb") as file:
        if out.suffix.lower() == ".npy":
            np.save(file, heat)
            return
        fields = PngImagePlugin.PngInfo()
        fields.add_text("Software", SIGNATURE)
        fields.add_text("Description", heatmap.caption)
        Image.fromarray(draw_heat(pixels, heat, opacity)).save(file, "PNG", pnginfo=fields)


def _parse_box(text: str) -> list[float]:
    from studio.datasets.labels import checked_box
    from studio.formats.text import numbers

    try:
        return checked_box(numbers(text.split(",")))
    except ValueError:
        raise NadirError(f"Write the box as left,top,right,bottom, not as {text}.") from None

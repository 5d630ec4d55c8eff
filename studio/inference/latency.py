"""How long a model takes for one drone frame on this machine."""

from statistics import median
from time import perf_counter

from studio.common.progress import Progress, tracked
from studio.inference.predict import detector_of
from studio.inference.tiling import detect_picture
from studio.media.picture import open_picture
from studio.workspace.home import ASSETS
from studio.workspace.models import Model


def milliseconds_per_image(model: Model, progress: Progress) -> float:
    """Time the sample's images in the default runtime. The first only warms it up."""
    detector = detector_of(model)
    images = sorted((ASSETS / "sample" / "images").iterdir())
    times = []
    for path in tracked(images, f"Timing {model.name}", progress):
        picture = open_picture(path)
        start = perf_counter()
        detect_picture(detector, picture, model.card)
        times.append(1000 * (perf_counter() - start))
    return median(times[1:])

"""`python -m studio.synthetic FOLDER FIRST_SEED COUNT` renders a VisDrone-style dataset."""

from pathlib import Path

import typer
from PIL import Image

from backends.common.files import write_text
from studio.datasets.dataset import Dataset, Sample
from studio.formats import visdrone
from studio.formats.read_dataset import TERMS_FILE
from studio.synthetic.render import render_scene

TERMS = "Synthetic scenes, rendered and labelled by Nadir's own script. Under the code's licence.\n"


def main(folder: Path, first_seed: int, count: int) -> None:
    (folder / "images").mkdir(parents=True, exist_ok=True)
    samples = []
    for seed in range(first_seed, first_seed + count):
        pixels, labels = render_scene(seed)
        path = folder / "images" / f"synthetic-street-{seed}.jpg"
        Image.fromarray(pixels).save(path, quality=86)
        samples.append(Sample(path.name, path, labels))
    visdrone.write(Dataset(folder.name, folder, "visdrone", visdrone.CLASSES, samples), folder)
    write_text(folder / TERMS_FILE, TERMS)


if __name__ == "__main__":
    typer.run(main)

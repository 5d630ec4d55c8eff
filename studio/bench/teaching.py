"""How far a few labels go: a model from ten images, and a marina labelled by regions."""

import shutil
from pathlib import Path
from time import process_time

from backends.common.errors import NadirError
from backends.registry import DEFAULT_PAIR
from studio.bench.assist import clicks, three_boxes
from studio.bench.labeller import Labeller
from studio.bench.race import Row, Setup
from studio.training.hardware import Hardware
from studio.training.jobs import claim
from studio.training.plan import weights_of
from studio.training.request import Request, make_plan
from studio.training.run import TrainingRun
from studio.workflows.scoring import Options, score
from studio.workspace.datasets import open_dataset

STEPS = 500
"""About two minutes of one core. Steps, unlike minutes, give the same model under any load."""
REGIONS = 3


def teaching(setup: Setup) -> list[Row]:
    """Measure on the folders `maritime`, `dota` and `visdrone/holdout` within the dataset."""
    dota = open_dataset(_part(setup, "dota"))
    holdout = open_dataset(_part(setup, "visdrone/holdout"))
    aids = [
        three_boxes(dota, progress=setup.progress),
        three_boxes(holdout, progress=setup.progress),
        clicks(holdout, progress=setup.progress),
    ]
    return [ten_images(setup), *marina(setup), *map(_aid_row, aids)]


def ten_images(setup: Setup) -> Row:
    """Train with default settings on the images that `ten.txt` lists, and score on `valid`."""
    source = _part(setup, "maritime/ten.txt").parent
    folder = setup.scratch / "ten"
    folder.mkdir(exist_ok=True)
    for name in (source / "ten.txt").read_text(encoding="utf-8").split():
        for file in (source / name, (source / name).with_suffix(".xml")):
            shutil.copyfile(file, folder / file.name)
    plan = make_plan(Request([str(folder)], [DEFAULT_PAIR[0]], settings={"steps": STEPS}))
    run = claim(plan, setup.scratch / "ten-run")
    started = process_time()
    TrainingRun(run, Hardware(), scored=False, progress=setup.progress).execute()
    seconds = process_time() - started
    weights = str(weights_of(plan.members[0], run))
    study = score(open_dataset(source), [weights], Options(split="val"), setup.progress)
    return _row(
        "Ten maritime images: AP50 on valid",
        study.models[0].metrics["AP50"],
        f"{STEPS} steps in {seconds:.0f} CPU seconds; {len(study.truth.samples)} images scored",
    )


def marina(setup: Setup) -> list[Row]:
    """Count a simulated labeller's actions on P0706's boats, were they to stop at each region."""
    dota = open_dataset(_part(setup, "dota"))
    sample = dota.sample("P0706.png")
    boats = sample.labels.xyxy[sample.labels.class_id == dota.classes.index("ship")]
    labeller = Labeller(sample.path, boats, setup.scratch / "marina")
    rows = []
    for region in range(1, REGIONS + 1):
        labeller.teach_a_region(DEFAULT_PAIR[0], setup.progress)
        actions = labeller.actions_to_finish()
        right, wrong = labeller.outcome()
        rows.append(
            _row(
                f"Marina, stopping at region {region}: times fewer actions",
                labeller.drawing_each / actions,
                f"{actions} against {labeller.drawing_each}; before mending, "
                f"{right} of {len(boats)} boats right and {wrong} boxes wrong",
            )
        )
    return rows


def _aid_row(measured: Row) -> Row:
    """Fit a labelling aid's row into this table. Its third column is its result."""
    (_, what), (unit, count), (result, value), *others = measured.items()
    details = "".join(f"; {name} {figure:.1f}" for name, figure in others)
    return _row(f"{what}: {result}", value, f"{count} {unit}{details}")


def _part(setup: Setup, name: str) -> Path:
    path = Path(setup.dataset, name)
    if not path.exists():
        raise NadirError(f"The teaching benchmark needs {name}; give its parent with --dataset.")
    return path


def _row(what: str, value: float | None, detail: str) -> Row:
    return {"what": what, "value": value, "from": detail}

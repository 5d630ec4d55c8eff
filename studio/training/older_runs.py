"""Finding the run that a command began before plans were adapted to their labels.

A plan of version 1 is upright, has no other values for a few images, and no gain on SAFPN's
offsets. The command that made it now makes another plan, but must still resume it.
"""

from dataclasses import replace
from pathlib import Path

from backends.common.errors import NadirError
from backends.registry import LATER_SETTINGS
from studio.training.few_images import FEW_IMAGES_RECIPE
from studio.training.jobs import run_folder, run_names
from studio.training.plan import Member, Plan, read_plan
from studio.training.recipe import Recipe
from studio.training.request import USUAL_VALIDATION, Request, read_settings
from studio.training.status import read_status


def older_run(request: Request, plan: Plan, folder: Path | None) -> Path | None:
    """Return the folder if it holds such a run, or else an unfinished one in the workspace."""
    for each in [folder] if folder else map(run_folder, run_names()):
        try:
            stored = read_plan(each)
            is_open = folder is not None or read_status(each).state != "finished"
        except NadirError:
            continue
        if is_open and stored.first_version == 1 and _asks_for(stored, request, plan):
            return each
    return None


def _asks_for(stored: Plan, request: Request, plan: Plan) -> bool:
    """Compare plans, apart from what was chosen for the user."""
    if any(request.settings.get(name, old) != old for name, old in LATER_SETTINGS.items()):
        return False
    given = read_settings("recipes", request.recipe).get("recipe", {}) | request.settings
    plain = {name: getattr(Recipe(), name) for name in FEW_IMAGES_RECIPE if name not in given}
    # Of a very few images, none are set aside any more.
    keeps_all = request.validation == USUAL_VALIDATION and not plan.validation_clips
    unadapted = replace(
        plan,
        members=list(map(_unadapted, plan.members)),
        recipe=replace(plan.recipe, **plain),
        validation_clips=stored.validation_clips if keeps_all else plan.validation_clips,
    )
    return stored.is_same(unadapted)


def _unadapted(member: Member) -> Member:
    architecture = {k: v for k, v in member.architecture.items() if k not in LATER_SETTINGS}
    card = {name: value for name, value in member.card.items() if name != "auto_scale"}
    return replace(member, architecture=architecture, card=card)

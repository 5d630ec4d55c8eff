"""Which models of a run learn oriented boxes."""

from dataclasses import replace

from backends.common.box_ops import corners_are_turned
from backends.common.errors import NadirError
from backends.registry import can_orient, changed, family_of, is_oriented
from studio.datasets.dataset import Dataset
from studio.evaluation.geometry import has_oriented_labels
from studio.training.plan import Member, Plan

FREE_TURNS = 0.5
"""Of an oriented model's crops. The rest stay as seen, since in oblique views people stand up."""


def has_turned_labels(dataset: Dataset) -> bool:
    """Tell whether a dataset is oriented and has a turn to teach, since corners may not."""
    return has_oriented_labels(dataset) and any(
        corners_are_turned(sample.labels.corners.reshape(-1, 4, 2)).any()
        for sample in dataset.samples
    )


def with_orientation(members: list[Member], wanted: object, suits_labels: bool) -> list[Member]:
    """Give members an oriented head, or take it away, as is `wanted` or else as the labels suit.

    Members of one family all get the same, or a comparison of them would be unfair.
    """
    if not isinstance(wanted, bool | None):
        raise NadirError(f"oriented must be true or false, not {wanted!r}.")
    able = [member for member in members if family_of(member.architecture).has_oriented_head]
    if wanted and not able:
        raise NadirError("Only the YOLO family has an oriented head; choose one of its models.")
    if wanted is None:
        wanted = suits_labels and all(can_orient(member.architecture) for member in able)
    return [_oriented(member, wanted) if member in able else member for member in members]


def hull_notes(plan: Plan) -> list[str]:
    """Name the models that learn only the hulls of a dataset's oriented labels, and say why."""
    reasons: dict[str, list[str]] = {}
    for member in plan.members if plan.has_oriented_labels else ():
        if not is_oriented(member.architecture):
            reasons.setdefault(_why_upright(member, plan), []).append(member.variant or member.name)
    return [
        f"Training {', '.join(dict.fromkeys(names))} on the hulls of the oriented labels: {reason}."
        for reason, names in reasons.items()
    ]


def _why_upright(member: Member, plan: Plan) -> str:
    if not family_of(member.architecture).has_oriented_head:
        return "only the YOLO family has an oriented head"
    if plan.recipe.inputs != "crops":
        return "the papers' recipes are upright"
    return "the run's settings ask for upright boxes"


def _oriented(member: Member, oriented: bool) -> Member:
    if member.variant and is_oriented(member.architecture):
        return member  # Its row of the grid asks for it.
    return replace(member, architecture=changed(member.architecture, {"oriented": oriented}))

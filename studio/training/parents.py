"""A run's own copies of the models that it starts or learns from, which the user may remove."""

import hashlib
import os
import shutil
from pathlib import Path

from backends.common.errors import NadirError
from backends.common.files import atomic_write
from backends.registry import ARCHITECTURES
from studio.training.plan import Plan, is_trained
from studio.workspace.home import WEIGHTS


def keep_parents(plan: Plan, folder: Path) -> None:
    """Copy the parents, and the teacher, that the run still needs and has no copy of."""
    untrained = [member for member in plan.members if not is_trained(member, folder)]
    needed = {path for member in untrained for path in (member.parent, plan.teacher) if path}
    for parent in needed:
        copy = _copy_of(parent, folder)
        original = _original(parent)
        if copy.exists() or not original.is_file():
            continue
        # The weights come last, since they mark the copy as whole.
        for source, target in ((_card_of(original), _card_of(copy)), (original, copy)):
            with atomic_write(target) as draft:
                shutil.copyfile(source, draft)


def find_parent(parent: str, folder: Path) -> Path:
    """Return the run's copy of a parent, or else the parent itself."""
    for path in (_copy_of(parent, folder), _original(parent)):
        if path.exists():
            return path
    raise NadirError(
        f"This run needs {Path(parent).stem}, which is no longer at {parent}; "
        "put it back under that name and resume."
    )


def discard_parents(folder: Path) -> None:
    """Delete the copies, once every member is trained."""
    shutil.rmtree(folder / ".parents", ignore_errors=True)


def _original(parent: str) -> Path:
    """Return where a parent is now. Bundled weights move when Nadir is installed anew."""
    path = Path(parent)
    was_bundled = path.parent.name == WEIGHTS.name and path.stem in ARCHITECTURES
    return WEIGHTS / path.name if was_bundled and not path.exists() else path


def _copy_of(parent: str, folder: Path) -> Path:
    key = hashlib.sha256(os.fsencode(parent)).hexdigest()[:16]
    return folder / ".parents" / f"{key}.safetensors"


def _card_of(weights: Path) -> Path:
    return weights.with_suffix(".json")

"""`nadir doctor`."""

import shutil
import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from typing import Annotated

import typer

from backends.common.device import best_device, device_problem, fallback_note, use_device
from backends.common.errors import NadirError
from studio.cli.terminal import print_table
from studio.workspace.home import home


def doctor(
    device: Annotated[
        str, typer.Option(help="Also check that cuda or mps gives the same results as the CPU.")
    ] = "auto",
) -> None:
    """Say what works on this machine, what is missing, and how to get it."""
    use_device(device)
    checks: dict[str, Callable[[], str]] = {
        "Workspace": _workspace,
        "Models": _models,
        "PyTorch": _torch,
        "Runtime": _runtime,
        "Video": _video,
        "MongoDB": _mongodb,
        "Ray": _ray,
    }
    rows = [_checked(name, check) for name, check in checks.items()]
    if device != "auto":
        rows += _against_the_cpu(device)
    print_table(rows)
    if any(row["state"] != "ok" for row in rows):
        raise typer.Exit(1)


def _row(part: str, detail: str, works: bool) -> dict[str, str]:
    return {"part": part, "state": "ok" if works else "BROKEN", "detail": detail}


def _checked(part: str, check: Callable[[], str]) -> dict[str, str]:
    try:
        return _row(part, check(), works=True)
    except (ImportError, RuntimeError) as error:
        return _row(part, f"{error}; install Nadir again.", works=False)
    except (NadirError, OSError) as error:
        return _row(part, str(error), works=False)


def _against_the_cpu(device: str) -> list[dict[str, str]]:
    if problem := device_problem(device):
        return [_row(device, f"{problem}; use --device cpu.", works=False)]
    from studio.training.device_check import check_device

    rows = []
    for check in check_device(device):
        detail = check.problem or f"on {device}, within {check.difference:.2%} of the CPU"
        rows.append(_row(check.name, detail, works=not check.problem))
    return rows


def _workspace() -> str:
    try:
        home().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=home()).close()
    except OSError as error:
        raise NadirError(
            f"{home()} cannot be written ({error.strerror}); set NADIR_HOME."
        ) from None
    return f"{home()}, with {shutil.disk_usage(home()).free / 2**30:.0f} GiB free"


def _models() -> str:
    from studio.workspace.models import model_names

    if not (names := model_names()):
        raise NadirError("No weights were found; install Nadir again.")
    return ", ".join(names)


def _torch() -> str:
    import torch
    import torchvision

    device = best_device().type
    versions = f"{torch.__version__} with torchvision {torchvision.__version__}, on {device}"
    if fallback_note():
        return f"{versions}. {fallback_note()}"
    if not torch.cuda.is_available() and shutil.which("nvidia-smi"):
        return f"{versions}; the driver is there, so install a CUDA build"
    return versions


def _runtime() -> str:
    from backends.runtimes.loading import choose_runtime

    return f"auto picks {choose_runtime('auto', has_network=True)}"


def _video() -> str:
    import av

    if "libx264" not in av.codecs_available:
        raise NadirError("This PyAV cannot write H.264; run `pip install --only-binary av av`.")
    return f"PyAV {av.__version__} writes H.264"


def _mongodb() -> str:
    from studio.explorer.mongodb import find_mongod

    return str(find_mongod() or "not yet installed; the Errors screen fetches it from conda-forge")


def _ray() -> str:
    return (
        "installed" if find_spec("ray") else 'optional; run `pip install "ray[data]"` to use --ray'
    )

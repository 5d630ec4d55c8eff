"""`nadir doctor`."""

import shutil
import tempfile
from collections.abc import Callable
from importlib.util import find_spec

import typer

from backends.common.errors import NadirError
from studio.cli.terminal import print_table
from studio.workspace.home import home


def doctor() -> None:
    """Say what works on this machine, what is missing, and how to get it."""
    checks: dict[str, Callable[[], str]] = {
        "Workspace": _workspace, "Models": _models, "PyTorch": _torch, "Runtime": _runtime,
        "Video": _video, "MongoDB": _mongodb, "Ray": _ray,
    }  # fmt: skip
    rows = []
    for name, check in checks.items():
        try:
            rows.append({"part": name, "state": "ok", "detail": check()})
        except (ImportError, RuntimeError) as error:
            rows.append(
                {"part": name, "state": "BROKEN", "detail": f"{error}; install Nadir again."}
            )
        except (NadirError, OSError) as error:
            rows.append({"part": name, "state": "BROKEN", "detail": str(error)})
    print_table(rows)
    if any(row["state"] != "ok" for row in rows):
        raise typer.Exit(1)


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

    from backends.common.device import best_device

    device = best_device().type
    hint = "; the driver is there, so install a CUDA build" * bool(
        device == "cpu" and shutil.which("nvidia-smi")
    )
    return f"{torch.__version__} with torchvision {torchvision.__version__}, on {device}{hint}"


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

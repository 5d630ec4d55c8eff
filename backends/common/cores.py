"""How many CPU cores this process may keep busy."""

import os
import sys

SHARE_VARIABLES = ("NADIR_CORES", "SLURM_CPUS_PER_TASK")


def available_cores() -> int:
    """Count the cores that this process may run on, up to the share that it was given."""
    if hasattr(os, "sched_getaffinity"):
        cores = len(os.sched_getaffinity(0))
    else:
        cores = os.cpu_count() or 1
    shares = [int(text) for name in SHARE_VARIABLES if (text := os.getenv(name, "")).isdecimal()]
    return max(min([cores, *shares]), 1)


def limit_cores(cores: int) -> None:
    """Keep this process to a share of the cores. A worker calls it before it loads a model."""
    import cv2

    os.environ["NADIR_CORES"] = str(cores)
    os.environ["OMP_NUM_THREADS"] = str(cores)
    cv2.setNumThreads(cores)
    # PyTorch reads OMP_NUM_THREADS only when it is imported.
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(cores)

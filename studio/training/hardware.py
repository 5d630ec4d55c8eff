"""The processes that train together, and each one's share of its machine."""

import os
from dataclasses import dataclass

from backends.common.cores import available_cores

MAX_LOADER_WORKERS = 12
RANK_VARIABLES = ("RANK", "LOCAL_RANK", "NODE_RANK", "SLURM_PROCID")
"""How torchrun, Lightning and SLURM tell apart the processes that run one command."""


@dataclass(frozen=True)
class Hardware:
    devices: int = 1
    """Processes on each machine."""
    nodes: int = 1

    @property
    def processes(self) -> int:
        return self.devices * self.nodes

    @property
    def is_main_process(self) -> bool:
        """Whether this is the one process that holds the run's lock and writes its files."""
        return self.processes == 1 or all(os.getenv(name, "0") == "0" for name in RANK_VARIABLES)

    def loader_workers(self, device_type: str) -> int:
        """Count the workers that feed this process. Only a CUDA GPU outruns a single core."""
        if device_type != "cuda":
            return 0
        # SLURM has already divided the machine's cores between its tasks.
        sharing = 1 if "SLURM_CPUS_PER_TASK" in os.environ else self.devices
        return min(MAX_LOADER_WORKERS, max(available_cores() // sharing - 1, 0))

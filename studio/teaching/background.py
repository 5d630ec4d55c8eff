"""The studio's side of the learning process: its queue of jobs, and what became of each."""

import json
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from threading import RLock, Thread, Timer
from typing import Any, Literal

COMMAND = [sys.executable, "-P", "-m", "studio.teaching.worker"]
IDLE_SECONDS = 900
"""After this long without a job, the process gives its memory back."""
_numbers = count(1)


@dataclass
class Job:
    kind: Literal["learn", "keep"]
    source: str
    start: str
    material: list[str]
    """The keys of the regions and classes that there were to learn when the job was asked for."""
    number: int = field(default_factory=lambda: next(_numbers))
    state: Literal["waiting", "running", "cancelled", "ended"] = "waiting"
    share: float = 0.0
    problem: str = ""
    kept: str = ""
    """The name in the library of the model that a `keep` made."""

    @property
    def is_active(self) -> bool:
        return self.state in ("waiting", "running")


class Background:
    """Runs one job at a time in one process. No method waits for it."""

    def __init__(self) -> None:
        self.lock = RLock()
        self.process: subprocess.Popen[str] | None = None
        self._jobs: dict[str, Job] = {}
        """Each dataset's latest, by its id."""
        self._sent: Job | None = None
        self._idle: Timer | None = None

    def job_of(self, dataset_id: str) -> Job | None:
        return self._jobs.get(dataset_id)

    def submit(self, dataset_id: str, job: Job) -> None:
        """Queue a job in place of the dataset's last."""
        with self.lock:
            self.cancel(dataset_id)
            self._jobs[dataset_id] = job
            self._send_next()

    def cancel(self, dataset_id: str) -> None:
        with self.lock:
            job = self._jobs.get(dataset_id)
            if job and job.is_active:
                job.state = "cancelled"
                if job is self._sent:
                    self._write({"cancel": job.number})

    def warm_up(self) -> None:
        """Start the process if there is none, so that its imports are done when a job comes."""
        with self.lock:
            if not self.process:
                pipe = subprocess.PIPE
                self.process = subprocess.Popen(COMMAND, stdin=pipe, stdout=pipe, text=True)
                Thread(target=self._listen, args=[self.process], daemon=True).start()
            self._restart_idle_timer()

    def close(self) -> None:
        """End the process, unless it is at work."""
        with self.lock:
            if self.process and self.process.stdin and not self._sent:
                with suppress(OSError):
                    self.process.stdin.close()
                self.process = None

    def _restart_idle_timer(self) -> None:
        if self._idle:
            self._idle.cancel()
        self._idle = Timer(IDLE_SECONDS, self.close)
        self._idle.daemon = True
        self._idle.start()

    def _send_next(self) -> None:
        waiting = [job for job in self._jobs.values() if job.state == "waiting"]
        if waiting and not self._sent:
            self.warm_up()
            job = self._sent = min(waiting, key=lambda job: job.number)
            job.state = "running"
            self._write({key: getattr(job, key) for key in ("number", "kind", "source", "start")})

    def _write(self, message: dict[str, Any]) -> None:
        assert self.process and self.process.stdin
        # If the process has died, its listener reports that.
        with suppress(OSError):
            print(json.dumps(message), file=self.process.stdin, flush=True)

    def _listen(self, process: subprocess.Popen[str]) -> None:
        assert process.stdout
        with suppress(OSError), process:
            for line in process.stdout:
                self._receive(json.loads(line))
        with self.lock:
            if process is self.process:
                self.process = None
                problem = "The learning process ended, perhaps for lack of memory; learn again."
                self._receive({"ended": True, "problem": problem})

    def _receive(self, message: dict[str, Any]) -> None:
        with self.lock:
            if not (job := self._sent):
                return
            job.share = message.get("share", job.share)
            if message.get("ended"):
                job.problem = message.get("problem", "")
                job.kept = message.get("kept", "")
                if job.state == "running":
                    job.state = "ended"
                self._sent = None
                self._restart_idle_timer()
                self._send_next()


BACKGROUND = Background()

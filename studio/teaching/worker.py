"""The process that learns. It reads jobs from its input, and ends as soon as that is closed.

A line in is `{"number", "kind", "source", "start"}` or `{"cancel": number}`. A line out is
`{"share": 0.4}`, or `{"ended": true, "kept", "problem"}`.
"""

import json
import logging
import os
import signal
import sys
from functools import partial
from queue import SimpleQueue
from threading import Thread
from typing import Any, TextIO

from backends.common.cores import available_cores
from backends.common.errors import NadirError

Json = dict[str, Any]


class Cancelled(Exception):
    """The job is no longer wanted."""


def main() -> None:
    # Ctrl-C is for the studio, whose end closes the input.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    # One core is left for the editor.
    os.environ.setdefault("OMP_NUM_THREADS", str(max(available_cores() - 1, 1)))
    jobs: SimpleQueue[Json] = SimpleQueue()
    cancelled: set[int] = set()
    Thread(target=_listen, args=[jobs, cancelled], daemon=True).start()
    _warm_up()
    while True:
        job = jobs.get()
        outcome = _outcome(job, partial(_report, answers, job["number"], cancelled))
        print(json.dumps({"ended": True, **outcome}), file=answers)


def _listen(jobs: SimpleQueue[Json], cancelled: set[int]) -> None:
    for line in sys.stdin:
        message = json.loads(line)
        if "cancel" in message:
            cancelled.add(message["cancel"])
        else:
            jobs.put(message)
    # Every file is written atomically, so nothing needs finishing.
    os._exit(0)


def _warm_up() -> None:
    import timm  # noqa: F401

    import studio.teaching.rehearsal  # noqa: F401
    from studio.training.memory import keep_memory

    keep_memory()


def _report(
    answers: TextIO, number: int, cancelled: set[int], task: str, done: int, total: int
) -> None:
    if number in cancelled:
        raise Cancelled
    print(json.dumps({"share": done / max(total, 1)}), file=answers)


def _outcome(job: Json, progress: Any) -> Json:
    from studio.teaching.fine_tune import learn
    from studio.teaching.rehearsal import keep_with_starting_classes
    from studio.workspace.datasets import open_dataset

    try:
        progress("Learning", 0, 1)
        dataset = open_dataset(job["source"])
        if job["kind"] == "keep":
            return {"kept": keep_with_starting_classes(dataset, progress)}
        learn(dataset, job["start"], progress)
    except Cancelled:
        pass
    except NadirError as error:
        return {"problem": str(error)}
    except Exception as error:
        logging.getLogger("nadir").exception("Learning failed")
        return {"problem": f"Learning failed ({error}); the studio's terminal has the details."}
    return {}


if __name__ == "__main__":
    main()

"""Running a screen's handler with a progress bar, a Cancel button, and errors as sentences."""

import contextvars
import logging
import secrets
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any

import gradio as gr
from fastapi import APIRouter

from backends.common.errors import NadirError, file_sentence
from studio.ui.ahead import AHEAD
from studio.ui.widgets import Widget, warn
from studio.ui.wording import in_page_words

Updates = dict[Any, Any]
"""New values by component."""
PATIENCE = 0.4
"""Seconds before the bar appears."""
WAKE_EVERY = 3.0
"""Seconds between reminders to it."""
UNNAMED = ("Working", 0, 0)
"""The state of a job that has not said what it does."""

router = APIRouter(prefix="/nadir")


class Cancelled(Exception):
    pass


@dataclass(eq=False)
class Job:
    """A `Progress` that can be cancelled."""

    state: tuple[str, int, int] = UNNAMED
    cancelled: bool = False
    id: str = field(default_factory=lambda: secrets.token_hex(4))

    def __call__(self, task: str, done: int, total: int) -> None:
        self.state = (task, done, total)
        if self.cancelled:
            raise Cancelled


_jobs: dict[tuple[str | None, object], Job] = {}
"""By browser tab, and by what the job is about."""
_workers = ThreadPoolExecutor(64)


def _jobs_of(session: str) -> list[Job]:
    return [job for (owner, _), job in list(_jobs.items()) if owner == session]


@router.get("/jobs/{session}")
async def shown_job(session: str) -> list[str | int]:
    """Give the id and state of the job for the bar: the newest that says what it does."""
    jobs = _jobs_of(session)
    named = [job for job in jobs if job.state != UNNAMED] or jobs
    return [named[-1].id, *named[-1].state] if named else []


@router.post("/jobs/{session}/{job_id}/cancel")
async def cancel(session: str, job_id: str) -> None:
    """Cancel the job on the bar, and none that runs behind it."""
    for job in _jobs_of(session):
        if job.id == job_id:
            job.cancelled = True


def sentence_for(error: Exception, place: str = "A screen") -> str:
    """Say what went wrong. An error that no user can mend is also logged, with its traceback."""
    if isinstance(error, NadirError):
        return in_page_words(str(error))
    if isinstance(error, Cancelled):
        return "Cancelled. Whatever was finished is kept."
    if isinstance(error, OSError):
        return file_sentence(error)
    logging.getLogger("nadir").error("%s failed.", place, exc_info=error)
    return (
        f"Nadir failed with {type(error).__name__}; the terminal that started it has the details."
    )


class Work:
    def __init__(self) -> None:
        self.bar = Widget("progress", "progress")

    def on(
        self,
        triggers: Sequence[Any],
        handler: Callable[..., Updates],
        inputs: Sequence[Any],
        outputs: Sequence[Any],
        screen: Widget | None = None,
        js: str | None = None,
        repeatable: bool = False,
    ) -> None:
        """Call `handler(progress, event_data, *inputs)` on each trigger.

        A handler that fills a `screen` shows its errors there, and gives way to the next call for
        that screen. Any other is an action: it runs to its end, and its errors are notices.
        While it runs it is not started again, unless it is `repeatable`.
        """

        def run(request: gr.Request, event: gr.EventData, *values: Any) -> Iterator[Updates]:
            job = Job()
            data = event._data if isinstance(event._data, dict) else {}
            key = request.session_hash, screen or job
            if earlier := _jobs.get(key):
                earlier.cancelled = True
            _jobs[key] = job
            # The context carries the session that Gradio's notices go to.
            context = contextvars.copy_context()
            future = _workers.submit(context.run, AHEAD.paused()(handler), job, data, *values)
            try:
                pause = PATIENCE
                # Each yield wakes the bar, and lets Gradio end this if the browser has gone.
                while not wait([future], pause).done and _jobs.get(key) is job:
                    yield self.bar.showing(session=request.session_hash, nonce=secrets.token_hex(4))
                    pause = WAKE_EVERY
                updates = _outcome(future.result, screen) if _jobs.get(key) is job else {}
                yield updates or {self.bar.component: gr.skip()}
            finally:
                job.cancelled |= screen is not None
                if _jobs.get(key) is job:
                    del _jobs[key]

        shown = dict.fromkeys(
            [self.bar.component, *([screen.component] if screen else []), *outputs]
        )
        mode = "multiple" if screen else "always_last" if repeatable else "once"
        for trigger in triggers:
            trigger(
                run,
                list(inputs),
                list(shown),
                js=js,
                show_progress="hidden",
                trigger_mode=mode,
                concurrency_limit=None,
                api_visibility="private",
            )


def _outcome(result: Callable[[], Updates], screen: Widget | None) -> Updates:
    try:
        return result()
    except Exception as error:
        if screen:
            retry = "Try again" if isinstance(error, Cancelled) else None
            return screen.showing(message=sentence_for(error), action=retry)
        warn(sentence_for(error))
        return {}

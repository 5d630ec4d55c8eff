"""Train: start, watch, stop and resume runs and ablations."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import gradio as gr

from backends.common.errors import NadirError
from backends.registry import ARCHITECTURES, DEFAULT_PAIR
from studio.common.progress import Progress
from studio.training import jobs
from studio.training.overview import overview_of
from studio.training.plan import Plan, read_plan
from studio.training.status import Status
from studio.ui.choice import NO_MODEL, Choice
from studio.ui.frame import Frame
from studio.ui.widgets import Widget, render, warn
from studio.ui.work import Updates
from studio.workspace.home import bundled
from studio.workspace.models import model_names

if TYPE_CHECKING:
    from studio.training.request import Request

NO_GRID = "No: train the models above"
MOST_CLASSES = 20
WATCHED = "run"
"""The option that names the run on screen."""


class Form(NamedTuple):
    """The fields that describe a new run: as components, or as their values."""

    models: Any
    minutes: Any
    name: Any
    scratch: Any
    validation: Any
    recipe: Any
    settings: Any
    grid: Any
    seeds: Any


def build(frame: Frame) -> None:
    with gr.Row():
        with gr.Column(scale=0, min_width=340):
            form = _form()
            start = gr.Button("Train on the chosen dataset", variant="primary")
        with gr.Column(scale=1, min_width=400):
            data = Widget("sheet", "training-data")
            picker = gr.Dropdown(
                [], label="Run", allow_custom_value=True, interactive=True, elem_id="watched-run"
            )
            monitor = Widget("monitor", "monitor", ("poll", "halt", "resume", "adopt"))

    def arrive(progress: Progress, choice: Choice, chosen: list[str] | None) -> Updates:
        watched = _watched(choice)
        report = _report(jobs.run_folder(watched)) if watched else {}
        offered = _trainable()
        models = [name for name in chosen or _picked_models(choice) if name in offered]
        return monitor.showing(**report) | {
            form.models: gr.update(choices=offered, value=models or [DEFAULT_PAIR[1]]),
            picker: gr.update(choices=jobs.run_names(), value=watched),
        }

    def describe(progress: Progress, choice: Choice) -> Updates:
        overview = overview_of(choice.browse_dataset())
        values = {"data": overview, "dataset": choice.dataset, "most_classes": MOST_CLASSES}
        return data.showing(html=render("training_data.html", **values))

    def watch(progress: Progress, choice: Choice, name: str) -> Updates:
        return frame.go(options={WATCHED: jobs.run_folder(name).name})

    def pick(progress: Progress, choice: Choice, name: str) -> Updates:
        try:
            return watch(progress, choice, name)
        except NadirError as error:
            warn(str(error))
            return {picker: _watched(choice)}

    def poll(progress: Progress, choice: Choice, event: dict[str, Any]) -> Updates:
        report = _report(jobs.run_folder(str(event["run"])))
        # A model that has just joined the library belongs in the pickers too.
        has_new_models = report["published"] != event["published"]
        offers = frame.offers(choice) if has_new_models else {}
        return monitor.showing(**report, polled=True) | offers

    def begin(progress: Progress, choice: Choice, *values: Any) -> Updates:
        from studio.training.request import make_plan

        given = Form(*values)
        request = _request(given, choice)
        folder = jobs.claim(make_plan(request), None, given.name or request.grid or "")
        jobs.launch(folder)
        return watch(progress, choice, folder.name)

    def control(action: Callable[[Path], None]) -> Callable[..., Updates]:
        def handler(progress: Progress, choice: Choice, event: dict[str, Any]) -> Updates:
            action(jobs.run_folder(str(event["run"])))
            return poll(progress, choice, event)

        return handler

    def adopt(progress: Progress, choice: Choice, event: dict[str, Any]) -> Updates:
        return frame.go(a=str(event["a"]), b=str(event["b"] or NO_MODEL), screen="evaluate")

    shown = monitor.component
    frame.fill(monitor, [frame.shown("train")], arrive, [form.models], [form.models, picker])
    frame.fill(data, [frame.shown("train")], describe)
    frame.act([picker.input], pick, [picker], [picker], repeatable=True)
    frame.act([start.click], begin, form)
    frame.act([shown.poll], poll, outputs=[shown])
    frame.act([shown.halt], control(jobs.stop), outputs=[shown])
    frame.act([shown.resume], control(jobs.launch), outputs=[shown])
    frame.act([shown.adopt], adopt)


def _form() -> Form:
    # A restarted server has forgotten the choices that it offered, and would refuse them.
    models = gr.Dropdown(
        [],
        multiselect=True,
        allow_custom_value=True,
        label="Models",
        info="Each goes on from what it knows. Several get equal steps.",
    )
    minutes = gr.Number(20, label="Time budget in minutes", info="For all models together.")
    with gr.Accordion("Advanced", open=False):
        return Form(
            models,
            minutes,
            name=gr.Textbox(label="Name of the run"),
            scratch=gr.Checkbox(label="Start from random weights"),
            validation=gr.Slider(
                0,
                0.5,
                0.2,
                step=0.05,
                label="Share to set aside",
                info="Frames of one video stay together.",
            ),
            recipe=gr.Dropdown(bundled("recipes"), value="quick", label="Recipe"),
            settings=gr.Textbox(label="Other settings", placeholder="rate=0.001 box_loss=asiou"),
            grid=gr.Dropdown(
                [NO_GRID, *bundled("grids")],
                label="Ablation",
                info="Its baseline is the first model.",
            ),
            seeds=gr.Number(1, minimum=1, maximum=10, precision=0, label="Seeds for each variant"),
        )


def _watched(choice: Choice) -> str | None:
    """Give the run that the address names, or else the newest."""
    names = jobs.run_names()
    wanted = choice.options.get(WATCHED)
    return wanted if wanted in names else next(iter(names), None)


def _trainable() -> list[str]:
    return list(dict.fromkeys([*model_names(), *ARCHITECTURES]))


def _picked_models(choice: Choice) -> list[str]:
    """List the models of the runs at the top of the page, which a new run continues by default."""
    try:
        return list(dict.fromkeys(run.source for run in choice.runs.values()))
    except NadirError:
        return []


def _request(form: Form, choice: Choice) -> "Request":
    from studio.training.request import Request, parse_settings

    if not form.models:
        raise NadirError("Choose one or more models to train.")
    if unknown := [name for name in form.models if name not in _trainable()]:
        raise NadirError(f"No model is called {unknown[0]}; choose one from the list.")
    settings = parse_settings((form.settings or "").split())
    has_length = "steps" in settings or "epochs" in settings
    if not has_length and (form.minutes or 0) <= 0:
        raise NadirError("Give a time budget above 0 minutes, or steps=1000 in Other settings.")
    return Request(
        datasets=[str(choice.open_dataset().source)],
        models=form.models,
        recipe=form.recipe,
        settings=settings,
        minutes=0 if has_length else form.minutes,
        scratch=form.scratch,
        validation=form.validation,
        grid=None if form.grid == NO_GRID else form.grid,
        seeds=form.seeds or 1,
    )


def _report(folder: Path) -> dict[str, Any]:
    """Gather what the monitor shows of a run."""
    from studio.reports.figures import chart_json, curves

    status = jobs.status_of(folder)
    plan = read_plan(folder)
    table = folder / "table.json"
    rows = json.loads(table.read_bytes()) if table.exists() else []
    charts = [
        ("Loss", status.losses, "loss"),
        ("AP50 on a few images set aside (COCO)", status.scores, "AP50"),
    ]
    return {
        "name": folder.name,
        "state": status.state,
        "resumable": status.resumable,
        "published": len(status.published),
        "html": render("run.html", status=status, plan=plan, rows=rows, left=_time_left(status)),
        "pairs": _pairs(status, plan),
        "charts": [
            chart_json("", title, curves(series, "step", axis))
            for title, series, axis in charts
            if any(series.values())
        ],
    }


def _time_left(status: Status) -> str:
    if status.state != "training" or status.seconds_left is None:
        return ""
    hours, minutes = divmod(round(status.seconds_left / 60), 60)
    if hours:
        return f"about {hours} h {minutes} min left"
    return f"about {minutes} min left" if minutes else "under a minute left"


def _pairs(status: Status, plan: Plan) -> list[tuple[str, str | None]]:
    """Pair a finished run's models with each other and with their parents, to be compared."""
    known = model_names()
    published = {member: name for member, name in status.published.items() if name in known}
    names = list(published.values())
    pairs: list[tuple[str, str | None]] = [(names[0], names[1])] if len(names) > 1 else []
    for member in plan.members:
        if member.name in published and (parent := Path(member.parent or "").stem) in known:
            pairs.append((parent, published[member.name]))
    return pairs or [(name, None) for name in names]

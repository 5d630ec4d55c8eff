"""Train: start, watch, stop and resume runs and ablations."""

import json
from pathlib import Path
from typing import Any

import gradio as gr

from backends.common.errors import NadirError
from backends.registry import ARCHITECTURES
from studio.common.progress import Progress
from studio.training import jobs
from studio.training.plan import read_plan
from studio.training.status import Status
from studio.ui.choice import NO_MODEL, Choice
from studio.ui.frame import Frame
from studio.ui.widgets import Widget, render
from studio.ui.work import Updates
from studio.workspace.home import bundled
from studio.workspace.models import model_names

NO_GRID = "No: train the models above"


def build(frame: Frame) -> None:
    with gr.Row():
        with gr.Column(scale=0, min_width=340):
            models = gr.Dropdown(
                [],
                multiselect=True,
                label="Models",
                info="Two train as a fair pair, for equal steps.",
            )
            minutes = gr.Number(
                20, minimum=0.1, label="Time budget in minutes", info="For all models together."
            )
            with gr.Accordion("Advanced", open=False):
                name = gr.Textbox(label="Name of the run")
                scratch = gr.Checkbox(label="Start from random weights")
                share = gr.Slider(0, 0.5, 0.2, step=0.05, label="Share of the clips to set aside")
                recipe = gr.Dropdown(bundled("recipes"), value="quick", label="Recipe")
                changes = gr.Textbox(
                    label="Other settings", placeholder="rate=0.001 box_loss=asiou"
                )
                grid = gr.Dropdown(
                    [NO_GRID, *bundled("grids")],
                    label="Ablation",
                    info="Its baseline is the first model.",
                )
                seeds = gr.Number(
                    1, minimum=1, maximum=10, precision=0, label="Seeds for each variant"
                )
            start = gr.Button("Train on the chosen dataset", variant="primary")
        with gr.Column(scale=1, min_width=600):
            run = gr.Dropdown([], label="Run", allow_custom_value=True, interactive=True)
            monitor = Widget("monitor", "monitor", ("poll", "halt", "resume", "adopt"))

    def arrive(
        progress: Progress, choice: Choice, chosen: list[str], watched: str | None
    ) -> Updates:
        offered, runs = list(dict.fromkeys([*model_names(), *ARCHITECTURES])), jobs.run_names()
        usual = [side for side in dict.fromkeys((choice.a, choice.b)) if side in offered]
        watched = watched if watched in runs else next(iter(runs), None)
        return watch(progress, choice, watched) | {
            models: gr.update(choices=offered, value=[m for m in chosen or usual if m in offered]),
            run: gr.update(choices=runs, value=watched),
        }

    def watch(progress: Progress, choice: Choice, watched: str | None) -> Updates:
        if not watched:
            return monitor.showing(
                message="No run yet. Choose a labelled dataset above, then start one."
            )
        return monitor.showing(**_report(jobs.run_folder(watched)))

    def begin(progress: Progress, choice: Choice, *form: Any) -> Updates:
        from studio.training.request import Request, make_plan, parse_settings

        chosen, budget, title, fresh, aside, recipe_name, settings, grid_name, seed_count = form
        if not chosen or not set(chosen) <= {*model_names(), *ARCHITECTURES}:
            raise NadirError("Choose one or more models to train.")
        values, ablation = (
            parse_settings((settings or "").split()),
            None if grid_name == NO_GRID else grid_name,
        )
        request = Request(
            [str(choice.open_dataset().source)],
            chosen,
            recipe_name,
            values,
            0 if "steps" in values else budget or 0,
            fresh,
            aside,
            grid=ablation,
            seeds=seed_count or 1,
        )
        folder = jobs.claim(make_plan(request), None, title or ablation or "")
        jobs.launch(folder)
        return watch(progress, choice, folder.name) | {
            run: gr.update(choices=jobs.run_names(), value=folder.name)
        }

    def controlled(action: Any) -> Any:
        def handler(progress: Progress, choice: Choice, watched: str) -> Updates:
            action(jobs.run_folder(watched))
            return watch(progress, choice, watched)

        return handler

    def adopt(progress: Progress, choice: Choice, event: dict[str, Any]) -> Updates:
        return frame.go(a=str(event["a"]), b=str(event["b"] or NO_MODEL), screen="evaluate")

    form = [models, minutes, name, scratch, share, recipe, changes, grid, seeds]
    frame.fill(monitor, [frame.shown("train")], arrive, [models, run], [models, run])
    frame.act([run.input, monitor.component.poll], watch, [run], [monitor.component])
    frame.act([start.click], begin, form, [run, monitor.component])
    frame.act([monitor.component.halt], controlled(jobs.stop), [run], [monitor.component])
    frame.act([monitor.component.resume], controlled(jobs.launch), [run], [monitor.component])
    frame.act([monitor.component.adopt], adopt)


def _report(folder: Path) -> dict[str, Any]:
    from studio.reports.figures import chart_json, curves

    status, plan, table = jobs.status_of(folder), read_plan(folder), folder / "table.json"
    rows = json.loads(table.read_bytes()) if table.exists() else []
    return {
        "state": status.state,
        "html": render("run.html", status=status, plan=plan, rows=rows, left=_time_left(status)),
        "pairs": _pairs(status, folder),
        "charts": [
            chart_json("", "Loss", curves(status.losses, "step", "loss")),
            chart_json(
                "", "AP50 on a few images set aside (COCO)", curves(status.scores, "step", "AP50")
            ),
        ],
    }


def _time_left(status: Status) -> str:
    if status.state != "training" or status.seconds_left is None:
        return ""
    hours, minutes = divmod(round(status.seconds_left / 60), 60)
    return (
        f"about {f'{hours} h ' * bool(hours)}{minutes} min left"
        if hours or minutes
        else "under a minute left"
    )


def _pairs(status: Status, folder: Path) -> list[list[str | None]]:
    """What a finished run's models are worth comparing with: each other, and their parents."""
    known = model_names()
    names = [name for name in status.published.values() if name in known]
    parents = {m.name: Path(m.parent).stem for m in read_plan(folder).members if m.parent}
    pairs: list[list[str | None]] = [[*names[:2]]] if len(names) > 1 else []
    pairs += [
        [parents[m], new]
        for m, new in status.published.items()
        if parents.get(m) in known and new in known
    ]
    return pairs or [[name, None] for name in names]

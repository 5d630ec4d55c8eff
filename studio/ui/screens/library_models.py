"""The Library's models: their cards, what their parts cost, and adding the user's own."""

import shutil
import tempfile
from pathlib import Path

import gradio as gr

from backends.common.errors import NadirError
from backends.registry import ARCHITECTURES, architecture_of, pair_of
from studio.common.progress import Progress
from studio.ui.choice import Choice, spec_of
from studio.ui.frame import Frame
from studio.ui.screens.library_runs import run_table
from studio.ui.widgets import Widget, render, tell, warn
from studio.ui.work import Updates
from studio.workspace.dropped import keep_model
from studio.workspace.models import add_model, find_model, model_names
from studio.workspace.runs import find_run

CARD = "card"
"""The option that names the model whose card is shown."""


def build(frame: Frame) -> None:
    with gr.Row(elem_classes="section"):
        gr.Markdown("## Models")
        source = gr.Textbox(
            label="A Hugging Face name, or a path",
            placeholder="A path, or a Hugging Face name like facebook/detr-resnet-50",
            container=False,
            max_lines=1,
        )
        add = gr.Button("Add the model")
        upload = gr.UploadButton("Add a file", file_count="multiple")
    run_table(frame, "models", of_models=True)
    with (
        gr.Row(elem_classes="extras"),
        gr.Accordion("A model's training, scores and speed", open=False),
    ):
        with gr.Row(equal_height=True):
            model = gr.Dropdown(
                [], label="About", allow_custom_value=True, interactive=True, scale=3
            )
            inside = gr.Button("Measure its modules")
            race = gr.Button("Plot accuracy and speed")
        measures = Widget("sheet", "model-measures")
        card = Widget("sheet", "model-card")

    def show(progress: Progress, choice: Choice) -> Updates:
        from studio.evaluation.protocols import PROTOCOLS

        name = _shown_model(choice)
        shown = find_model(name).card if name in model_names() else None
        html = render("card.html", name=name, card=shown, protocols=PROTOCOLS)
        return card.showing(html=html) | {model: gr.update(choices=_all_names(), value=name)}

    def picked(progress: Progress, choice: Choice, name: str | None) -> Updates:
        shown = _shown_model(choice)
        if name in _all_names():
            return {} if name == shown else frame.go(options={CARD: name})
        if name:
            warn(f"No model is called {name}; choose one from the list.")
        return {model: shown}

    def added(progress: Progress, choice: Choice, spec: str) -> Updates:
        if not (spec := (spec or "").strip().strip('"')):
            raise NadirError("Type a model's name or path first.")
        progress(f"Opening {spec}", 0, 0)
        return adopted(add_model(spec_of(spec))) | {source: ""}

    def uploaded(progress: Progress, choice: Choice, files: list[str]) -> Updates:
        # A checkpoint must lie beside its card, and Gradio gives each upload a folder of its own.
        with tempfile.TemporaryDirectory() as folder:
            return adopted(keep_model([Path(shutil.copy(file, folder)) for file in files]))

    def adopted(name: str) -> Updates:
        tell(f"{name} is in the library, and is now the chosen model.")
        return frame.go(b=name, options={CARD: None})

    def measured(progress: Progress, choice: Choice, name: str) -> Updates:
        return measures.showing(html=_modules(name, progress))

    def raced(progress: Progress, choice: Choice) -> Updates:
        from studio.inference.latency import milliseconds_per_image
        from studio.reports.figures import accuracy_and_speed, chart_json

        models = [m for m in map(find_model, model_names()) if m.card.scores]
        points = [(m.card, milliseconds_per_image(m, progress)) for m in models]
        title = "Each model's stated AP50, against the time for one 1360×765 image on this machine"
        return measures.showing(html="", charts=[chart_json("", title, accuracy_and_speed(points))])

    frame.fill(card, [frame.shown("library")], show, outputs=[model])
    frame.act([model.blur], picked, [model], [model], repeatable=True)
    frame.fill(measures, [inside.click], measured, [model])
    frame.fill(measures, [race.click], raced)
    frame.act([add.click, source.submit], added, [source], [source])
    frame.act([upload.upload], uploaded, [upload])


def _all_names() -> list[str]:
    return list(dict.fromkeys([*model_names(), *ARCHITECTURES]))


def _shown_model(choice: Choice) -> str:
    """Name the model that was picked here, or else that of run B or A."""
    names = _all_names()
    specs = filter(None, (choice.options.get(CARD), choice.b, choice.a))
    sources = (spec if spec in names else find_run(spec).source for spec in specs)
    return next((source for source in sources if source in names), names[0])


def _modules(name: str, progress: Progress) -> str:
    """Render the costs of a model's parts, beside those of the other model of its pair."""
    from backends.common.profile import Cost, profile
    from backends.registry import build_network

    card = find_model(name).card if name in model_names() else None
    architecture = card.architecture if card else architecture_of(name)
    if not architecture:
        raise NadirError(
            f"Only Nadir's own models can be measured by module, and {name} is not one."
        )
    pair = pair_of(architecture)
    members = {each: architecture_of(each) for each in pair} if pair else {name: architecture}
    costs: dict[str, dict[str, Cost]] = {}
    for member, settings in members.items():
        progress(f"Measuring {member}", len(costs), len(members))
        network = build_network(settings, len(card.classes) if card else 10)
        costs[member] = {cost.part: cost for cost in profile(network)}
    parts = sorted(
        dict.fromkeys(part for own in costs.values() for part in own), key=lambda p: p == "total"
    )
    return render("modules.html", costs=costs, parts=parts)

"""The Library's models: their cards, what their parts cost, and adding the user's own."""

import shutil
import tempfile
from pathlib import Path

import gradio as gr

from backends.common.errors import NadirError
from backends.registry import ARCHITECTURES, PAIRS, architecture_of
from studio.common.progress import Progress
from studio.ui.choice import Choice, spec_of
from studio.ui.frame import Frame
from studio.ui.widgets import Widget, render, tell
from studio.ui.work import Updates
from studio.workspace.models import add_model, find_model, model_names


def build(frame: Frame) -> None:
    gr.Markdown("## Models")
    with gr.Row(equal_height=True):
        source = gr.Textbox(
            label="A Hugging Face name, or a path", placeholder="facebook/detr-resnet-50", scale=3
        )
        add = gr.Button("Add the model")
        upload = gr.UploadButton("Add a file", file_count="multiple")
    with gr.Row(equal_height=True):
        model = gr.Dropdown([], label="Card of", allow_custom_value=True, interactive=True, scale=3)
        inside, race = gr.Button("Measure its modules"), gr.Button("Plot accuracy and speed")
    measures, card = Widget("sheet", "model-measures"), Widget("sheet", "model-card")

    def show(progress: Progress, choice: Choice, name: str | None) -> Updates:
        from studio.evaluation.protocols import PROTOCOLS

        trained = model_names()
        names = _all_names()
        name = next(each for each in (name, choice.b, choice.a, names[0]) if each in names)
        shown = find_model(name).card if name in trained else None
        html = render("card.html", name=name, card=shown, protocols=PROTOCOLS)
        return card.showing(html=html) | {model: gr.update(choices=names, value=name)}

    def added(progress: Progress, choice: Choice, spec: str) -> Updates:
        if not (spec := (spec or "").strip().strip('"')):
            raise NadirError("Type a model's name or path first.")
        progress(f"Opening {spec}", 0, 0)
        return adopted(add_model(spec_of(spec))) | {source: ""}

    def uploaded(progress: Progress, choice: Choice, files: list[str]) -> Updates:
        """A checkpoint comes with its card, and Gradio puts each upload in a folder of its own."""
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(shutil.copy(file, folder)) for file in files]
            weights = [path for path in paths if path.suffix.lower() != ".json"] or paths
            if len(weights) > 1:
                raise NadirError("Add one model at a time, with its card if it has one.")
            return adopted(add_model(str(weights[0]), weights[0].stem))

    def adopted(name: str) -> Updates:
        tell(f"{name} is in the library, and is now model B.")
        # A picker that gets a value without its choices falls back to its former position.
        return frame.go(b=name) | {model: gr.update(choices=_all_names(), value=name)}

    def measured(progress: Progress, choice: Choice, name: str) -> Updates:
        return measures.showing(html=_modules(name, progress))

    def raced(progress: Progress, choice: Choice) -> Updates:
        from studio.inference.latency import milliseconds_per_image
        from studio.reports.figures import accuracy_and_speed, chart_json

        models = [m for m in map(find_model, model_names()) if m.card.scores]
        points = [(m.card, milliseconds_per_image(m, progress)) for m in models]
        title = "AP50 on each card, against the time for one 1360×765 image on this machine"
        return measures.showing(html="", charts=[chart_json("", title, accuracy_and_speed(points))])

    frame.fill(card, [frame.shown("library"), model.input], show, [model], [model])
    frame.fill(measures, [inside.click], measured, [model])
    frame.fill(measures, [race.click], raced)
    frame.act([add.click, source.submit], added, [source], [source, model])
    frame.act([upload.upload], uploaded, [upload], [model])


def _all_names() -> list[str]:
    return list(dict.fromkeys([*model_names(), *ARCHITECTURES]))


def _modules(name: str, progress: Progress) -> str:
    """A model's parts, beside those of the other model of its pair. Weights do not change costs."""
    from backends.common.profile import Cost, profile
    from backends.registry import build_network

    card = find_model(name).card if name in model_names() else None
    architecture = card.architecture if card else architecture_of(name)
    if not architecture:
        raise NadirError(
            f"Only Nadir's own models can be measured by module, and {name} is not one."
        )
    pair = next((p for p in PAIRS if architecture in map(architecture_of, p)), None)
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

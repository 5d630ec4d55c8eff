"""Evaluate: the verdict, then the plots, and the objects behind any cell or bar."""

from pathlib import Path

import gradio as gr

from studio.common.progress import Progress
from studio.ui.access import ACCESS
from studio.ui.choice import PREDICTIONS, Choice
from studio.ui.frame import Frame
from studio.ui.studies import keep, long_wait, study_of
from studio.ui.widgets import Widget
from studio.ui.work import Updates
from studio.workspace.datasets import remember_mapping
from studio.workspace.uploads import keep_predictions

PROTOCOLS = [
    ("The dataset's own", ""),
    ("VisDrone", "visdrone"),
    ("DOTA", "dota"),
    ("COCO", "coco"),
]


def build(frame: Frame) -> None:
    with gr.Accordion(
        "Settings: protocol, class mapping, predictions from other tools", open=False
    ):
        with gr.Row():
            protocol = gr.Dropdown(
                PROTOCOLS, value="", label="Protocol", info="Any works on any dataset."
            )
            mapping = gr.Textbox(
                label="Class mapping", info="Remembered for this dataset.",
                placeholder="person=pedestrian,people; motorcycle=motor",
            )  # fmt: skip
            classes = gr.Textbox(
                label="Class numbers",
                info="For YOLO or COCO predictions.",
                placeholder="a,b,c  or  1=a,2=b",
            )
            group_by = gr.Textbox(
                label="Clips",
                info="Images that are alike.",
                placeholder="folder, image, or a pattern",
            )
        with gr.Row():
            apply = gr.Button("Apply", variant="primary")
            upload = gr.UploadButton(
                "Add predictions as B: a zip, a JSON or text files", file_count="multiple"
            )
    board = Widget("study", "study", ("open", "start"))

    def show(progress: Progress, choice: Choice) -> Updates:
        if wait := long_wait(choice):
            return board.showing(message=wait, action="Detect and score") | {
                mapping: choice.mapping
            }
        return scored(progress, choice)

    def scored(progress: Progress, choice: Choice) -> Updates:
        from studio.evaluation.views import saved_views
        from studio.reports.report import chart_data, headline_html

        study = study_of(choice, progress)
        progress("Scoring", 0, 0)
        return {mapping: choice.mapping} | board.showing(
            key=keep(study),
            headline=headline_html(study),
            charts=chart_data(study),
            views=[
                view._asdict() | {"count": len(study.select(view))} for view in saved_views(study)
            ],
            thresholds={side: model.threshold for side, model in study.sides.items()},
        )

    def applied(
        progress: Progress, choice: Choice, name: str, rules: str, numbers: str, clips: str
    ) -> Updates:
        from studio.evaluation.pairing import parse_rules

        parse_rules(rules)
        if Path(numbers).suffix:
            ACCESS.readable(Path(numbers))
        remember_mapping(choice.open_dataset().name, rules)
        return frame.go(protocol=name, classes=numbers.strip(), group_by=clips.strip())

    def uploaded(progress: Progress, choice: Choice, files: list[str]) -> Updates:
        return frame.go(b=PREDICTIONS + keep_predictions(list(map(Path, files))).name)

    settings = [protocol, mapping, classes, group_by]
    frame.fill(board, [frame.shown("evaluate")], show, outputs=[mapping])
    frame.fill(board, [board.component.start], scored, outputs=[mapping])
    frame.act([apply.click, mapping.submit, classes.submit, group_by.submit], applied, settings)
    frame.act([upload.upload], uploaded, [upload])
    frame.opens(board)

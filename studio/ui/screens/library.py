"""Library: datasets, runs, models and disk use."""

import gradio as gr

from studio.ui.frame import Frame
from studio.ui.screens import library_datasets, library_models, library_runs


def build(frame: Frame) -> None:
    with gr.Row(elem_id="library"):
        with gr.Column(min_width=520):
            library_datasets.build(frame)
        with gr.Column(min_width=520):
            library_runs.build(frame)
            library_models.build(frame)

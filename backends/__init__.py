"""Detectors and their checkpoints. Nothing here knows of the studio, Gradio or FiftyOne."""

import os

# These libraries report on their use unless they are told otherwise before they load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

"""The one exception that users are meant to read."""

import shlex
from pathlib import Path

PICKLE_SUFFIXES = {".pt", ".pth", ".ckpt", ".pkl", ".pickle", ".bin"}


class NadirError(Exception):
    """A problem with the user's input, as one sentence that names the cause and the remedy."""


def refuse_pickle(path: Path) -> None:
    """Refuse a pickled model, and say how to get an ONNX file from it."""
    if path.suffix.lower() not in PICKLE_SUFFIXES:
        return
    how = "to ONNX with the tool that trained it"
    if path.suffix.lower() == ".pt":
        how = (
            f"where it was trained, with `yolo export model={shlex.quote(path.name)} format=onnx` "
            "(in YOLOv5's repository, `export.py --include onnx`),"
        )
    raise NadirError(
        f"{path.name} is a pickle, which can run code when it is opened; export it {how} "
        "and use the .onnx file, which Nadir can run, score and explain."
    )


def file_sentence(error: OSError) -> str:
    return f"{error.filename or 'A file'} cannot be used: {error.strerror or error}."

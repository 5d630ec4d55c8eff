"""The one exception that users are meant to read."""

import shlex
from pathlib import Path

PICKLE_SUFFIXES = {".pt", ".pth", ".ckpt", ".pkl", ".pickle", ".bin"}


class NadirError(Exception):
    """A problem with the user's input, as one sentence that names the cause and the remedy."""


def refuse_pickle(path: Path) -> None:
    if path.suffix.lower() in PICKLE_SUFFIXES:
        raise NadirError(
            f"{path.name} is a pickle, which can run code when it is opened; export it with "
            f"`yolo export model={shlex.quote(path.name)} format=onnx` and use the .onnx file."
        )


def file_sentence(error: OSError) -> str:
    return f"{error.filename or 'A file'} cannot be used: {error.strerror or error}."

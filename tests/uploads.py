"""Predictions as a user would upload them."""

import shutil
from pathlib import Path

from tests.helpers import write

ROW = "10,10,20,20,0.9,4,-1,-1\n"


def zipped(folder, name, inside="a.txt"):
    write(folder / name / inside, ROW)
    return Path(shutil.make_archive(folder / name, "zip", folder / name))

"""Scoring from files as a whole process, and the benchmarks of scoring."""

import subprocess
import sys

import pytest

from studio.bench.from_files import write_inputs
from studio.bench.polygons import polygons
from studio.bench.race import Setup

SLOW_IMPORTS = {"cv2", "numba", "pandas", "scipy", "supervision", "torch"}


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_scoring_upright_files_imports_nothing_slow(tmp_path, options):
    command = ["-X", "importtime", "-m", "studio", "evaluate", *write_inputs(tmp_path, 8), *options]
    process = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "AP50" in process.stdout and "msgspec" in imported
    assert not imported & SLOW_IMPORTS


def test_oriented_ap_equals_supervisions(tmp_path):
    ours, theirs = polygons(Setup("", "", None, 1, tmp_path, lambda *_: None), images=4)
    assert 10 < ours["AP"] == pytest.approx(theirs["AP"], abs=0.01)

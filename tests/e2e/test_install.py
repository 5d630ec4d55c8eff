"""Nadir as a user installs it: away from the checkout, weights included."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import STREET, read_csv, write

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("source", [str(ROOT), f"git+{ROOT.as_uri()}"], ids=["wheel", "git"])
def test_an_installed_copy_detects(tmp_path, source):
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
    ]
    subprocess.run([*pip, "--target", tmp_path / "site", source], check=True)
    write(
        tmp_path / "work/backends/__init__.py",
        "raise SystemExit('the user has a folder of this name')",
    )
    away = {
        "cwd": tmp_path / "work",
        "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        "check": True,
    }
    subprocess.run(
        [
            sys.executable,
            tmp_path / "site/bin/nadir",
            "detect",
            STREET,
            "--model",
            "bpim-n",
            "--out",
            "found",
        ],
        **away,
    )
    assert len(read_csv(tmp_path / "work/found/detections.csv")) > 50
    where = subprocess.check_output(
        [sys.executable, "-Pc", "import studio.workspace.home as h; print(h.WEIGHTS)"],
        text=True,
        env=away["env"],
    )
    assert Path(where.strip()).is_relative_to(tmp_path / "site")

"""Datasets and models coming into the library and leaving it."""

import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from studio import NadirError, open_dataset
from studio.workspace import datasets, models
from studio.workspace.download import download_visdrone
from studio.workspace.home import WEIGHTS
from studio.workspace.uploads import keep_media
from tests.helpers import BUNDLED, NADIR, blank, nadir, wait_for, write


def test_a_download_reports_progress_and_joins_the_library(mirror):
    mirror.flowing.set()
    reports = []
    name = download_visdrone("test-dev", lambda *report: reports.append(report))
    _, done, total = [report for report in reports if "Downloading" in report[0]][-1]
    assert done == total > 0 and len(open_dataset(name).samples) == 6
    assert "could not be downloaded" in nadir("download", "val", status=1).err


def test_a_killed_download_goes_on_where_it_stopped(mirror, home):
    with subprocess.Popen([*NADIR, "download"]) as process:
        wait_for(lambda: any(path.stat().st_size > 100_000 for path in home.glob("unpacked/*.zip")))
        process.kill()
    assert list(datasets.library()) == [datasets.SAMPLE]
    mirror.flowing.set()
    assert "VisDrone test-dev" in nadir("download").out
    assert mirror.starts[1] > 100_000 and len(open_dataset("VisDrone test-dev").samples) == 6


def test_removing_a_dataset_deletes_only_nadirs_own_copy(sample, tmp_path, home):
    archive = Path(shutil.make_archive(tmp_path / "packed", "zip", sample))
    datasets.rename_dataset(datasets.add_dataset(sample), "航拍 2")
    assert list(datasets.library())[1:] == ["航拍 2"] and datasets.add_dataset(archive) == "packed"
    with pytest.raises(NadirError, match="already called"):
        datasets.rename_dataset("packed", "航拍 2")
    for name in ("航拍 2", "packed"):
        datasets.remove_dataset(name)
    assert (
        archive.exists()
        and len(open_dataset(sample).samples) == 6
        and not list((home / "unpacked").iterdir())
    )


def test_a_zip_cannot_write_outside_its_folder(tmp_path, home):
    image = blank(tmp_path / "a.jpg").read_bytes()
    with zipfile.ZipFile(tmp_path / "odd.zip", "w") as archive:
        for name in ("../../up.jpg", f"{tmp_path}/absolute.jpg", "..\\back.jpg"):
            archive.writestr(name, image)
    paths = [sample.path for sample in open_dataset(tmp_path / "odd.zip").samples]
    assert (
        len(paths) == 3
        and set(home.rglob("*.jpg")) == set(paths)
        and not (tmp_path / "absolute.jpg").exists()
    )
    with pytest.raises(NadirError, match=r"bad\.zip is damaged"):
        open_dataset(write(tmp_path / "bad.zip", (tmp_path / "odd.zip").read_bytes()[:-30]))


def test_a_model_is_added_renamed_and_removed_without_touching_its_file(tmp_path):
    for suffix in (".json", ".safetensors"):
        file = Path(shutil.copy(WEIGHTS / f"bpim-n{suffix}", tmp_path))
    assert models.add_model(str(file)) == "bpim-n-2"
    models.rename_model("bpim-n-2", "mine v1.5")
    assert models.find_model("mine v1.5").key == models.find_model("bpim-n").key
    for name in ("../escape", "bpim-l"):
        with pytest.raises(NadirError):
            models.rename_model("mine v1.5", name)
    models.remove_model("mine v1.5")
    assert file.exists() and models.model_names() == BUNDLED
    with pytest.raises(NadirError, match="not one of your own"):
        models.remove_model("bpim-n")


def test_an_upload_never_replaces_another_of_its_name(tmp_path):
    first, second = (blank(tmp_path / folder / "DJI_0001.JPG") for folder in "ab")
    assert [keep_media(path).name for path in (first, second, first)] == [
        "DJI_0001.JPG",
        "DJI_0001-2.JPG",
        "DJI_0001.JPG",
    ]


def test_doctor_says_what_is_wrong_and_what_to_do(tmp_path, monkeypatch):
    assert "bpim-n" in nadir("doctor").out
    monkeypatch.setenv("NADIR_HOME", str(write(tmp_path / "a file", "") / "home"))
    assert "set NADIR_HOME" in nadir("doctor", status=1).out

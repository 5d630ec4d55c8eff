"""Zips whose names are in a legacy encoding."""

import zipfile

import pytest

from studio import NadirError
from studio.workspace.archive import unpack


def legacy_zip(path, files):
    """Zip files with `XX` in their names as one Chinese character, in GBK."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    path.write_bytes(path.read_bytes().replace(b"XX", "航".encode("gbk")))
    return path


def test_garbled_names_matter_only_if_a_file_lists_the_images(tmp_path):
    files = {"XX.jpg": "", "XX.json": '"航.jpg"', "notes.json": "{}", "results.csv": "epoch"}
    unpack(legacy_zip(tmp_path / "a.zip", files), tmp_path / "a")
    assert len(list((tmp_path / "a").iterdir())) == 4
    with pytest.raises(NadirError, match="names that are not UTF-8"):
        unpack(legacy_zip(tmp_path / "b.zip", files | {"coco.json": '"航.jpg"'}), tmp_path / "b")

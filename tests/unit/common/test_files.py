"""Files and folders appear whole or not at all, and what a kill leaves is cleared later."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from backends.common import files
from backends.common.files import atomic_folder, atomic_write, sweep_drafts, write_text


def names(folder):
    return sorted(entry.name for entry in folder.iterdir())


@pytest.mark.parametrize("before", ["missing", "empty", "littered", "current"])
def test_a_folder_appears_only_when_it_is_complete(tmp_path, monkeypatch, before):
    out = tmp_path / "out"
    if before != "missing":
        out.mkdir()
    if before == "littered":
        (out / ".DS_Store").touch()
    if before == "current":
        monkeypatch.chdir(out)
    with pytest.raises(KeyboardInterrupt), atomic_folder(out) as draft:
        (draft / "half.txt").touch()
        raise KeyboardInterrupt
    assert not list(tmp_path.rglob("half.txt"))
    with atomic_folder(out) as draft:
        (draft / "whole.txt").touch()
        assert not (out / "whole.txt").exists()
    assert names(out) == ([".DS_Store", "whole.txt"] if before == "littered" else ["whole.txt"])
    assert before != "current" or Path("whole.txt").exists()


def test_a_folder_that_was_filled_meanwhile_is_left_alone(tmp_path):
    with pytest.raises(FileExistsError), atomic_folder(tmp_path / "out") as draft:
        (draft / "a.txt").write_text("ours")
        write_text(tmp_path / "out" / "a.txt", "theirs")
    assert (tmp_path / "out" / "a.txt").read_text() == "theirs"
    assert names(tmp_path) == ["out"]


def test_only_the_drafts_of_dead_writers_are_swept(tmp_path):
    killed = """
import os, pathlib, sys
from backends.common.files import atomic_folder, atomic_write
folder = pathlib.Path(sys.argv[1])
with atomic_folder(folder / "out") as one, atomic_write(folder / "a.txt") as other:
    (one / "a.txt").touch()
    other.touch()
    os._exit(9)
"""
    subprocess.run([sys.executable, "-c", killed, tmp_path], check=False)
    assert len(names(tmp_path)) == 2
    kept = [".nadir-draft-000000-1-00000000.txt", ".nadir-draft-notes.txt"]
    for name in [*kept, ".nadir-draft-000000-2-00000000.txt"]:
        (tmp_path / name).touch()
    for name in (".nadir-draft-000000-2-00000000.txt", ".nadir-draft-notes.txt"):
        os.utime(tmp_path / name, (0, 0))
    with atomic_write(tmp_path / "b.txt") as live:
        live.touch()
        sweep_drafts(tmp_path)
    assert names(tmp_path) == [*kept, "b.txt"]


def test_a_write_waits_for_a_reader_where_readers_block_renames(tmp_path, monkeypatch):
    refusals = [PermissionError(), PermissionError()]
    replace = Path.replace

    def refuse_at_first(source, target):
        if refusals:
            raise refusals.pop()
        return replace(source, target)

    monkeypatch.setattr(files, "READERS_BLOCK_RENAMES", True)
    monkeypatch.setattr(Path, "replace", refuse_at_first)
    write_text(tmp_path / "status.json", "{}")
    assert (tmp_path / "status.json").read_text() == "{}"

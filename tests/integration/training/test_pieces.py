"""A run that is trained in pieces of limited time, on machines that share nothing."""

from shutil import copytree, ignore_patterns

from studio.training.status import read_status
from studio.workspace.models import find_model
from tests.helpers import nadir
from tests.integration.training.tiny import YOLO, same_weights, train

PAIR = ("--model", YOLO, "--model", "rtdetr-n", "--steps", 2, "--set", "size=96")
AT_ONCE = ("--stop-after", 1e-6)


def test_pieces_on_new_machines_end_with_the_weights_of_one_run(
    patches, tmp_path, monkeypatch, new_home
):
    train(patches, tmp_path / "whole", *PAIR)
    run = tmp_path / "run"
    assert "Stopped" in train(patches, run, *PAIR, *AT_ONCE).out
    steps_done = [read_status(run).steps_done]
    for machine in ("second", "third"):
        monkeypatch.setenv("NADIR_HOME", str(new_home()))
        (tmp_path / machine).mkdir()
        patches, run = (each.rename(tmp_path / machine / each.name) for each in (patches, run))
        nadir("train", patches, "--resume", run, "--no-score", *AT_ONCE)
        steps_done.append(read_status(run).steps_done)
    assert steps_done == [1, 3, 4] and read_status(run).state == "finished"
    for name in (f"{YOLO}.safetensors", "rtdetr-n.safetensors"):
        assert same_weights(tmp_path / "whole" / name, run / name)

    monkeypatch.setenv("NADIR_HOME", str(new_home()))
    nadir("train", patches.rename(tmp_path / "at home"), "--resume", run)
    assert find_model(f"{YOLO} (run)").card.scores[0]["images"] == 2


def test_only_a_whole_copy_of_its_data_is_accepted(patches, tmp_path, monkeypatch, new_home):
    run = tmp_path / "run"
    train(patches, run, "--model", YOLO, "--steps", 2, "--validation", "0.png", *AT_ONCE)
    monkeypatch.setenv("NADIR_HOME", str(new_home()))
    resume = ("--resume", run, "--no-score")
    for i, missing in enumerate(("9.*", "0.*", "5.txt")):
        part = copytree(patches, tmp_path / f"part{i}", ignore=ignore_patterns(missing))
        assert "a whole copy" in nadir("train", part, *resume, status=1).err
    assert "1 dataset" in nadir("train", patches, part, *resume, status=1).err

    whole = patches.rename(tmp_path / "whole")
    assert "name its new place" in nadir("train", *resume, status=1).err
    patches.mkdir()  # As an unmounted disk leaves it.
    nadir("train", whole, *resume)
    assert read_status(run).state == "finished"


def test_a_stop_names_the_next_piece_and_scoring_is_not_cut_short(patches, tmp_path):
    run = tmp_path / "run"
    stopped = train(patches, run, "--model", YOLO, "--steps", 2, *AT_ONCE)
    assert f"--resume {run} --no-score --stop-after 1e-06`" in stopped.out
    nadir("train", "--resume", run, "--no-score")
    nadir("train", "--resume", run, *AT_ONCE)
    assert find_model(f"{YOLO} (run)").card.scores

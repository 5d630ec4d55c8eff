"""The choice in the page's address, and how it follows a change."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from studio import NadirError
from studio.ui.choice import NO_MODEL, Choice
from studio.ui.downloads import file_name
from studio.ui.pickers import changed, entry_for
from studio.workspace.datasets import SAMPLE, add_dataset, rename_dataset
from studio.workspace.runs import Run, find_run, save_run
from tests.helpers import blank

FOCUS = {"box": [1, 2, 3.5, 4], "label": "car"}
CHOICE = Choice(
    image="synthetic-street-2.jpg",
    a="yolov5n-p2",
    b="bpim-n",
    split="all",
    focus=FOCUS,
    thresholds={"a": 0.7, "b": 0.6},
    options={"method": "x"},
)
TEXT = st.text(min_size=1)


@given(TEXT, TEXT, st.floats(0, 1), st.dictionaries(TEXT, TEXT))
def test_any_choice_comes_back_from_its_address(dataset, image, threshold, options):
    choice = replace(
        CHOICE, dataset=dataset, image=image, thresholds={"b": threshold}, options=options
    )
    assert Choice.from_address(choice.address) == choice


@pytest.mark.parametrize(
    "query",
    [
        "threshold.a=nan",
        "threshold.a=2",
        "threshold.b=high",
        "focus=[1]",
        'focus={"box":[1,2]}',
        'focus={"box":"left"}',
        'focus={"box":[1,2,3,NaN]}',
        'focus={"box":[1,2',
    ],
)
def test_a_mangled_part_of_a_link_is_left_out(query):
    assert Choice.from_address(f"?image=a.jpg&{query}") == Choice(image="a.jpg")


def test_what_belongs_to_a_run_an_image_or_a_dataset_goes_with_it(sample):
    assert changed(CHOICE, {"screen": "train"}) == (replace(CHOICE, screen="train"), [])
    assert changed(CHOICE, {"a": "bpim-n"})[0].thresholds == {"b": 0.6}
    assert changed(CHOICE, {"image": "synthetic-street-3.jpg"})[0].focus == {}
    moved = changed(CHOICE, {"dataset": add_dataset(sample)})[0]
    assert (moved.split, moved.focus, moved.thresholds) == ("", {}, CHOICE.thresholds)


def test_a_link_by_a_former_name_or_a_runs_name_keeps_what_belongs_to_them(sample):
    name = add_dataset(sample)
    for old, new in ((name, "first"), ("first", "second")):
        rename_dataset(old, new)
    run = save_run(Run("", "closer", "bpim-n", scale=2))
    link = replace(CHOICE, dataset=name, b="closer")
    assert changed(link, {}) == (replace(CHOICE, dataset="second", b=run.id), [])
    assert changed(Choice(thresholds={"b": 0.4}), {})[0].thresholds == {"b": 0.4}


def test_options_are_merged_and_none_removes_one():
    assert changed(CHOICE, {"options": {"depth": "y"}})[0].options == {"method": "x", "depth": "y"}
    assert changed(CHOICE, {"options": {"method": None}})[0].options == {}


def test_whatever_stands_in_for_a_missing_thing_is_announced():
    choice, missing = changed(Choice("Lost", "lost.jpg", "lost-run", NO_MODEL), {})
    assert (choice.dataset, choice.image, choice.b) == (SAMPLE, "synthetic-street-1.jpg", NO_MODEL)
    assert "Lost" in missing[0] and "lost-run" in missing[1] and choice.runs.keys() == {"a"}
    assert "lost.jpg" in changed(replace(CHOICE, image="lost.jpg"), {})[1][0]


def test_a_link_cannot_name_a_path_but_a_typed_one_becomes_a_run(sample):
    path = str(sample / "annotations")
    with pytest.raises(NadirError, match="no longer in the library"):
        Choice(a=path).runs.get("a")
    run_id = entry_for("a", f'"{path}"')
    assert find_run(run_id).source == path and entry_for("b", path) == run_id


def test_part_of_a_name_picks_a_dataset_only_if_it_fits_one(tmp_path):
    for name in ("x1", "x10", "z2"):
        add_dataset(blank(tmp_path / name / "a.jpg").parent)
    assert [entry_for("dataset", text) for text in ("Z", "x1")] == ["z2", "x1"]
    with pytest.raises(NadirError, match="2 names hold x"):
        entry_for("dataset", "x")


def test_a_downloads_name_is_safe_and_short():
    assert file_name("../a b", "", "run (scale 2)") == "a-b_run-scale-2"
    assert len(file_name(*["航" * 80] * 3).encode()) <= 200

"""`nadir table`, from prediction files and models to its outputs."""

import re
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import studio
from backends.runtimes.onnx_cost import onnx_cost
from studio.evaluation.leaderboard import rank_rows, said_once
from studio.reports.latex import escaped
from studio.reports.names import name_lines
from tests.helpers import SAMPLE, dataset_of, nadir, read_csv, study_of, write

AWKWARD = r"[ours] 50% & <b>_#1 \x{~^$}"


@pytest.fixture
def runs(tmp_path):
    """Three seeds each of a method that finds half of the sample's objects, and of a better one."""
    random = np.random.default_rng(0)
    for name, share in (("base", 0.5), ("lr=2", 0.95)):
        for seed in range(3):
            for labels in (SAMPLE / "annotations").iterdir():
                rows = [line.split(",") for line in labels.read_text().split()]
                found = [
                    f"{','.join(row[:4])},{random.random():.3f},{row[5]},-1,-1\n"
                    for row in rows
                    if random.random() < share and 0 < int(row[5]) < 11
                ]
                write(tmp_path / f"{name}_s{seed}/results/{labels.name}", "".join(found))
    return tmp_path


def test_a_table_has_the_same_numbers_in_every_form(runs):
    specs = [f"base={runs}/base_s{i}/results" for i in range(3)] + [f"{AWKWARD}={runs}/lr=2_s*"]
    files = ["--latex", runs / "t.tex", "--csv", runs / "t.csv", "--report", runs / "t.html"]
    result = nadir("table", SAMPLE, *specs, "--json", *files).json
    base, ours = result["rows"]
    assert [(row["name"], row["seeds"], row["verdict"]) for row in result["rows"]] == [
        ("base", 3, "baseline"),
        (AWKWARD, 3, "better"),
    ]
    alone = nadir("evaluate", SAMPLE, runs / "base_s1/results", "--json").json
    assert alone["metrics"].items() <= base["runs"][1]["metrics"].items()
    gain, score = ours["delta"]["AP"], ours["metrics"]["AP"]
    assert gain["value"] == pytest.approx(score["mean"] - base["metrics"]["AP"]["mean"], abs=0.001)
    assert 0 < gain["low"] < gain["value"] < gain["high"]
    assert result["protocol"] == "visdrone" and ours["metrics"]["AP_small"]["sd"] > 0
    assert studio.table(SAMPLE, *specs).summary == result

    line = read_csv(runs / "t.csv")[1]
    assert float(line["AP of car"]) == ours["per_class"]["car"]["AP"]["mean"]
    shown = f"{score['mean']:.1f} ± {score['sd']:.1f}"
    report = (runs / "t.html").read_text()
    assert shown in report and shown in nadir("table", SAMPLE, *specs).out
    assert "<b>_#1" not in report
    latex = (runs / "t.tex").read_text()
    assert escaped(AWKWARD[:19]) in latex and f" & 3 & \\textbf{{{score['mean']:.1f}}}" in latex
    assert not re.search(r"(?<!\\)[%#]", latex.partition("\n")[2])


def test_users_text_stays_text_in_latex():
    assert escaped(AWKWARD + "\n\nα") == (
        r"{[}ours{]} 50\% \& \textless{}b\textgreater{}\_\#1 \textbackslash{}x"
        r"\{\textasciitilde{}\textasciicircum{}\$\} $\alpha$"
    )


def test_seeds_are_grouped_by_their_names_only_when_asked(runs):
    folders = sorted(runs.glob("*/results"))
    apart = studio.table(SAMPLE, *folders[:3])
    assert [row.name for row in apart.rows] == ["base_s0", "base_s1", "base_s2"]
    assert "look like seeds of base" in apart.study.notes[0]
    grouped = nadir("table", SAMPLE, *folders, "--group-seeds", "--json").json
    assert [(row["name"], row["seeds"]) for row in grouped["rows"]] == [("base", 3), ("lr=2", 3)]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["x={0}", "x={0}"], "is in the row x twice"),
        (["x={0}", "y="], "names no run"),
        (["x={0}", "y={0}-typo"], "typo is no file and no model"),
        (["x={0}", "--classes-of", "z=car"], "no run is called that"),
    ],
)
def test_a_mistake_in_the_runs_is_named(runs, arguments, reason):
    given = [each.format(runs / "base_s0") for each in arguments]
    assert reason in nadir("table", SAMPLE, *given, status=1).err


def test_a_row_with_a_model_has_its_costs(runs):
    imported, model = nadir("table", SAMPLE, runs / "base_s0", "yolov5n-p2", "--json").json["rows"]
    assert [imported[name] for name in ("parameters", "GFLOPs", "latency_ms")] == [None] * 3
    assert 1.5e6 < model["parameters"] < 2.5e6 and 4 < model["GFLOPs"] < 7
    assert model["latency_ms"] > 0 and model["runs"][0]["scale"]


def test_an_onnx_files_operations_are_counted_at_its_input_size(tmp_path):
    weights = [
        numpy_helper.from_array(np.zeros(shape, np.float32), name)
        for name, shape in (("kernel", (8, 3, 3, 3)), ("matrix", (16, 5)))
    ]
    nodes = [
        helper.make_node("Conv", ["images", "kernel"], ["maps"], strides=[2, 2], pads=[1] * 4),
        helper.make_node("MatMul", ["maps", "matrix"], ["out"]),
    ]
    image = helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, ["n", 3, "h", "w"])
    out = helper.make_tensor_value_info("out", onnx.TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "small", [image], [out], weights)
    onnx.save(helper.make_model(graph), tmp_path / "small.onnx")
    multiply_adds = 8 * 16 * 16 * 27 + 8 * 16 * 5 * 16
    assert onnx_cost(tmp_path / "small.onnx", 32) == (296, 2 * multiply_adds / 1e9)


def test_a_note_is_said_once_for_whole_rows_and_a_repeated_seed_is_named():
    car = (10, 10, 30, 30)
    dataset = dataset_of([[(car, 0)]] * 2)
    pair = study_of(dataset, [[(*car, 0.9, 0)]] * 2, [[(*car, 0.9, 0)], []])
    both, one = pair.models
    runs = {"a0": both, "a1": one, "b0": both, "b1": both, "c0": both, "c1": one}
    study = replace(pair, models=[replace(run, name=name) for name, run in runs.items()])
    board = rank_rows(study, [name[0] for name in runs])
    notes = [f"{name} is odd." for name in list(runs)[:5]]
    assert said_once([*notes, "Plain."], board.runs_by_row) == [
        "Every run of a, b is odd.",
        "c0 is odd.",
        "Plain.",
    ]
    [caveat] = board.caveats
    assert "may share a seed" in caveat and caveat.endswith(": b.")


def test_a_long_name_breaks_between_its_words():
    lines = ["faster-rcnn_", "r50_1x_", "visdrone_", "baseline"]
    assert name_lines("".join(lines), 12) == lines
    assert name_lines("abcdefghij k", 4) == ["abcd", "efgh", "ij k"]

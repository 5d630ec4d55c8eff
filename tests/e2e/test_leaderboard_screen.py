"""From a folder of runs to a paper's table and figures, in a browser."""

import json
import re
from xml.etree import ElementTree

from playwright.sync_api import expect

from studio.workspace.thumbnails import SIDE
from tests.helpers import SAMPLE, nadir, write
from tests.seeded_runs import SHARES, write_runs

RENAMED = "P2 <b> & $x$"


def saved(user, within, format):
    """Save through the Save menu of a part of the page, and return the file."""
    user.settle()
    within.locator(".save-menu summary").first.click()
    return user.download(format).path()


def texts_of(svg):
    return [text.text for text in ElementTree.parse(svg).iterfind(".//{*}text")]


def table_on(user):
    user.sees("Click two rows")
    expect(user.page.locator("#study .verdict")).to_be_visible()
    return user.page.locator("#leaderboard .leaderboard td:not(:first-child)").all_inner_texts()


def test_from_eighteen_prediction_files_to_the_table_a_worst_scene_and_a_figure(
    studios, home, visit, tmp_path
):
    runs = write_runs(SAMPLE, tmp_path / "runs")
    studio = studios(home)
    user = visit(studio, choice={"screen": "evaluate", "option.grouping": 1})
    user.sees("Drop a folder of runs")
    user.drop(runs)
    user.sees("base (3 seeds), p2 (3 seeds)")
    user.sees("hold no predictions: 18 files")
    expect(user.page.get_by_label("Baseline", exact=True)).to_have_value("base")
    for seed in range(3):
        user.page.get_by_label(f"Row of p2_s{seed}").fill(RENAMED)
    user.shot("grouping")
    user.click("Make the table")
    user.sees(f"Better than base: {RENAMED}. Worse than base: pruned.")
    user.sees("Every run was read as 1=pedestrian")

    names = ["base", *sorted(SHARES.keys() - {"base"})]
    specs = [f"{RENAMED if name == 'p2' else name}={runs}/{name}_s*/*.json" for name in names]
    printed = nadir("table", SAMPLE, *specs, "--json").json
    assert json.loads(user.download("JSON").path().read_text())["rows"] == printed["rows"]
    assert r"P2 \textless{}b" in user.download("LaTeX").path().read_text()

    rows = user.page.locator("#leaderboard .leaderboard tr")
    for name in ("wider", RENAMED):
        rows.filter(has_text=name).locator("td").nth(1).click()
    expect(user.page.locator("#study .verdict h2")).to_contain_text(
        re.compile("p2_s.* than wider_s")
    )
    expect(rows.filter(has_text=RENAMED).locator(".side")).to_have_text("B")
    user.sees("This is about single seeds")
    expect(user.page.locator("#study").get_by_text("was read as")).to_have_count(1)
    table = table_on(user)
    user.shot("leaderboard", full_page=True)
    assert "scale in pixels" in texts_of(saved(user, user.page.locator("#study .map"), "SVG"))
    assert "Worse than base: pruned." in user.download("Report (HTML)").path().read_text()

    rows.filter(has_text="pruned").get_by_role("button", name="Worst scene").click()
    expect(user.stage("compare-viewer").locator(".pane-title").last).to_contain_text("pruned_s")
    worst = user.choice
    view = texts_of(saved(user, user.page.locator("#compare-viewer"), "SVG"))
    assert any("pruned_s" in text for text in view)

    user.page.go_back()
    expect(rows.filter(has_text=RENAMED).locator(".side")).to_have_text("B")
    user.settle()
    assert table_on(user) == table
    studio.restart()
    figure = saved(user, user.page.locator("#leaderboard"), "PDF")
    assert b"/FontFile2" in figure.read_bytes()

    other = visit(studio, choice=worst | {"screen": "evaluate"})
    assert table_on(other) == table
    expect(other.page.locator("#leaderboard tr.marked button.link").nth(2)).to_have_text("pruned")
    expect(other.page.locator(".scene b").first).to_have_text(worst["image"])
    expect(other.page.locator(".scene img").first).to_have_js_property("naturalWidth", SIDE)
    other.click("B gains most")
    expect(other.page.locator(".scene b").last).to_have_text(worst["image"])
    other.click("Attributes")
    write(weather := tmp_path / "weather.csv", f"image,weather\n{worst['image']},rain\n")
    other.choose_file("A CSV file", weather)
    other.sees("AP50 by weather")
    other.click("Scenes")
    other.page.locator(".scene").filter(has_text="weather rain").click()
    other.stage("compare-viewer")
    studio.kill()

"""The video player, as an analyst uses it."""

import re
from itertools import islice

import pytest
from playwright.sync_api import expect

from studio.media.video import read_frames
from tests.helpers import film, read_csv

SCREEN = "detect-viewer"


def tracks_shown(user, screen=SCREEN, pane=0):
    title = user.stage(screen).locator(".pane-title").nth(pane)
    return int(re.search(r"(\d+) track", title.inner_text())[1])


def test_a_video_is_cancelled_retried_counted_timed_and_compared(studio, visit, shared, tmp_path):
    video = read_frames(shared / "data/video/junction.mp4")
    frames = [frame.pixels for frame in islice(video, 0, 120, 2)]
    user = visit(studio)
    user.upload(film(tmp_path / "junction.mp4", frames, rate=12))
    user.sees(re.compile(rf"Detecting with bpim-n: \d+ of {len(frames)}"))
    user.click("Cancel")
    user.sees(f"of {len(frames)} frames")
    user.page.reload()
    part = user.download("Counts in view")
    name = r"junction_bpim-n_conf[\d.]+_first-(\d+)-frames.counts.csv"
    assert len(read_csv(part.path())) == int(re.fullmatch(name, part.suggested_filename)[1]) < 60
    user.shot("video-part")
    user.click("Detect the whole video")
    user.sees("frame 1 of 60")
    expect(user.page.get_by_text("Detection was cancelled")).to_have_count(0)

    user.settle()
    calls = []
    user.page.on("request", lambda request: request.method == "POST" and calls.append(request.url))
    at_first = tracks_shown(user)
    user.page.get_by_label("Confidence").fill("0.6")
    assert 5 < (confident := tracks_shown(user)) < at_first and user.ink(SCREEN) > 1000
    user.click("Play")
    user.sees("frame 60 of 60")
    assert calls == []

    # The drone has turned by now, so this line is upright only in the first frame.
    user.page.get_by_label("Frame", exact=True).fill("27")
    user.sees("frame 28 of 60")
    user.click("Draw a line")
    user.drag((155, 95), (245, 350), SCREEN)
    rows = user.page.locator("table.crossings tbody tr")
    expect(rows).to_have_count(2)
    x1, _, x2, _ = map(float, user.choice["option.lines.junction.mp4"].split(","))
    assert (x1, x2) == pytest.approx((200, 200), abs=10)
    user.sees("frame 28 of 60")
    user.click("Draw a length")
    user.drag((300, 100), (400, 100), SCREEN)
    user.page.get_by_label("Its length in metres").fill("10")
    user.press("Enter")
    user.sees("km/h")
    last = rows.last.bounding_box()
    assert last["y"] + last["height"] <= user.page.locator("nav.strip").bounding_box()["y"]
    user.shot("video", full_page=True)
    user.page.locator(f"#{SCREEN} .toolbar .save-menu summary").click()
    assert f"{confident} tracks" in user.download("SVG").path().read_text()
    user.page.locator(f"#{SCREEN} .toolbar .save-menu summary").first.click()
    picture = user.download("SVG")
    assert "_frame000028" in picture.suggested_filename and "Line 1" in picture.path().read_text()

    user.page.reload()
    assert tracks_shown(user) == confident
    expect(user.page.get_by_label("Metres per pixel")).to_have_value(re.compile(r"0\.(09|10)"))
    tracks = read_csv(user.download("Tracks").path())
    speeds = user.page.locator("table.tracks td:last-child").all_inner_texts()
    assert [float(speed.split()[0]) for speed in speeds] == pytest.approx(
        [float(row["speed_km_h"]) for row in tracks], abs=0.1
    )
    directions = [row["direction"] for row in read_csv(user.download("Crossings").path())]
    counts = [str(directions.count(each)) for each in ("right", "left")]
    assert "0" not in counts and len(tracks) == confident
    expect(rows.locator("td:last-child")).to_have_text(counts)
    user.click("car")
    assert tracks_shown(user) < confident
    assert "car" not in {row["class"] for row in read_csv(user.download("Boxes").path())}
    user.click("car")
    assert len(list(read_frames(user.download("Video").path()))) == len(frames)

    user.open("Compare")
    compare = user.page.locator("#compare-viewer")
    assert tracks_shown(user, "compare-viewer", 1) == confident
    expect(compare.locator(".js-plotly-plot")).to_have_count(2)
    compare.get_by_label("Frame", exact=True).fill("19")
    user.sees("frame 20 of 60")
    user.stage("compare-viewer").press(".")
    user.sees("frame 21 of 60")
    user.shot("video-compare", full_page=True)
    compare.get_by_role("button", name="Detect").click()
    expect(user.picker("Image")).to_have_value(re.compile("_frame000021"))

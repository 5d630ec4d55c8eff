"""A surveyor on Detect: areas, coordinates, the scale, and counts that agree everywhere."""

import csv
import io
import re
import zipfile

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.helpers import STREET
from tests.integration.inference.test_rasters import geotiff

VIEWER = "detect-viewer"


def table_in(archive, name):
    return list(csv.DictReader(io.StringIO(archive.read(name).decode("utf-8-sig"))))


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_areas_drawn_on_a_raster_outlive_a_reload_and_equal_the_download(studio, visit, tmp_path):
    user = visit(studio)
    user.upload(geotiff(tmp_path / "plots.tif", np.asarray(Image.open(STREET))[:600, :800]))
    expect(user.page.locator(f"#{VIEWER} .scale-bar")).to_have_text(re.compile(r"^\d+ m$"))
    user.page.mouse.move(*user.on_screen(VIEWER, 400, 300))
    readout = user.page.locator(f"#{VIEWER} .coordinates").inner_text()
    place = re.fullmatch(r"45.15\d+° N, 15.00\d+° E · (\S+), (\S+) in EPSG:32633", readout)
    assert [float(place[1]), float(place[2])] == pytest.approx([500_200, 4_999_850], abs=1)

    user.click("Draw an area")
    for corner in ((100, 200), (600, 200), (600, 500), (100, 500), (100, 200)):
        user.page.mouse.click(*user.on_screen(VIEWER, *corner))
    user.page.get_by_label("The area's name").fill("<b>north</b>")
    user.press("Enter")
    user.settle()
    user.page.reload()
    expect(user.page.get_by_label("The area's name")).to_have_value("<b>north</b>")
    user.page.locator(f"#{VIEWER} input[type=range]").fill("0.1")
    *_, total, hectares, density, _ = user.page.locator(".areas td").all_inner_texts()
    assert 0 < int(total) < user.boxes_shown(VIEWER)
    assert float(hectares) == pytest.approx(3.75, rel=0.02)
    table = user.page.locator(".areas table").bounding_box()
    assert table["y"] + table["height"] <= user.page.locator("nav.strip").bounding_box()["y"]
    user.shot("areas", full_page=True)

    archive = zipfile.ZipFile(user.download("Download").path())
    rows = table_in(archive, "area_counts.csv")
    assert sum(int(row["count"]) for row in rows) == int(total)
    assert sum(float(row["per_hectare"]) for row in rows) == pytest.approx(float(density), rel=1e-3)
    [counts] = table_in(archive, "counts.csv")
    assert sum(int(n) for name, n in counts.items() if name != "image") == user.boxes_shown(VIEWER)
    user.click("Remove", exact=True)
    expect(user.page.locator(".areas td")).to_have_count(0)


def test_compare_counts_as_detect_does_and_the_scale_comes_from_an_object(studio, visit):
    user = visit(studio)
    objects = user.boxes_shown(VIEWER)
    user.sees(re.compile(r"^Scale [\d.]+: "))
    user.open("Compare")
    assert user.boxes_shown("compare-viewer", 1) == objects
    user.click("As scored")
    user.sees("Every box that Evaluate scores")
    assert user.boxes_shown("compare-viewer", 1) > objects
    user.shot("as-scored")

    user.open("Detect")
    user.click("Scale from an object")
    user.drag((400, 400), (700, 400), VIEWER)
    user.shot("measuring")
    user.click("Set the scale")
    expect(user.picker("Scale")).to_have_value(re.compile(r"^0\.[12]"))
    user.page.get_by_label("Thorough").check()
    expect(user.page.locator(f"#{VIEWER} .pane-title")).to_contain_text(", thorough")

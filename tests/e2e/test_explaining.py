"""The Explain screen, as a person uses it."""

import numpy as np
from playwright.sync_api import expect

from tests.helpers import STREET

SCREEN = "explain-viewer"


def captions(user, text):
    return user.page.locator(f"#{SCREEN} .pane-title").filter(has_text=text)


def picture(user):
    """The first pane's image and heat, without its boxes."""
    user.view(SCREEN)
    return user.stage(SCREEN).locator("canvas").first.evaluate("canvas => canvas.toDataURL()")


def test_from_a_clicked_object_to_a_class_map_that_survives_a_reload(studio, visit):
    user = visit(studio, choice={"screen": "compare", "image": STREET.name})
    page = user.page
    rows = np.loadtxt(STREET.parents[1] / f"annotations/{STREET.stem}.txt", delimiter=",")
    cars = rows[(rows[:, 5] == 4) & (rows[:, 7] == 0) & (rows[:, 6] == 0)]
    left, top, width, height = cars[cars[:, 2].argmax(), :4]
    page.mouse.click(*user.on_screen("compare-viewer", left + width / 2, top + height / 2))
    expect(captions(user, "Per-pixel Grad-CAM++ at the neck for")).to_have_count(2)
    readings = page.locator(f"#{SCREEN} .heat-readings > div")
    expect(readings.first).to_contain_text("It reported")
    expect(readings.last).to_contain_text("Deleting the hottest pixels")
    user.sees("colours do not compare between A and B")
    user.shot("explain-object")

    confidence = page.locator(f"#{SCREEN}").get_by_label("Confidence A")
    confidence.fill("0.99")
    expect(readings.first).to_contain_text("under the threshold of 0.99")
    expect(readings.last).to_contain_text("It reported")

    page.get_by_label("Method", exact=True).select_option(label="LayerCAM")
    expect(captions(user, "LayerCAM at the neck for")).to_have_count(2)
    user.click("Backbone")
    expect(captions(user, "LayerCAM at the backbone for")).to_have_count(2)
    hot = picture(user)
    page.get_by_label("Opacity").fill("0")
    assert picture(user) != hot
    page.get_by_label("Opacity").fill("0.6")

    confidence.fill("0.5")
    page.get_by_label("Heatmap for", exact=True).select_option(label="Class: car")
    expect(captions(user, "detections of car from 0.50")).to_have_count(1)
    page.reload()
    expect(captions(user, "LayerCAM at the backbone").first).to_contain_text("of car from 0.50")
    expect(page.get_by_label("Opacity")).to_have_value("0.6")
    user.shot("explain-class")

    page.get_by_label("Heatmap for", exact=True).select_option(label="Learned fusion weights")
    user.sees("It learns no fusion weights")
    expect(page.get_by_label("Fusion weight", exact=True)).to_contain_text("AWF: share of P2 in P2")
    user.shot("explain-fusion")
    page.go_back()
    expect(captions(user, "detections of car")).to_have_count(2)

"""The Library, in a browser."""

import shutil

from playwright.sync_api import expect

from tests.helpers import film, painted


def test_datasets_come_and_go_and_a_slow_one_leaves_the_user_where_they_are(
    studios, home, visit, mirror, sample, tmp_path
):
    own = studios(home)
    user = visit(own, models=())
    dataset = expect(user.picker("Dataset"))
    user.open("Library")
    user.click("Download", exact=True)
    user.sees("Downloading VisDrone2019-DET-test-dev.zip")
    user.open("Annotate")
    user.stage("editor")
    mirror.flowing.set()
    dataset.to_have_value("VisDrone test-dev")
    expect(user.page.get_by_role("tab", selected=True)).to_have_text("Annotate")

    user.open("Library")
    user.choose_file("Add a zip", shutil.make_archive(tmp_path / "zipped", "zip", sample))
    dataset.to_have_value("zipped")
    user.click("Sample frames from a video")
    user.choose_file("Choose a video", film(tmp_path / "a.mp4", [painted((64, 64))] * 60))
    dataset.to_have_value("Frames")
    user.sees("Image 1 of 3")

    user.click("Rename or remove the chosen dataset")
    user.page.get_by_label("New name of the dataset").fill("Flight 1")
    user.click("Rename dataset")
    dataset.to_have_value("Flight 1")
    user.click("Remove dataset")
    dataset.to_have_value("Sample (synthetic)")
    own.kill()

"""Heatmaps of the bundled models, an ONNX file and a plug-in, and the command that writes them."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn import functional as F

from backends.common.checkpoint import save_checkpoint
from backends.common.detections import above
from backends.common.errors import NadirError
from backends.registry import build_network
from studio.common.scales import ChosenScale
from studio.explain import sources
from studio.explain.canvas import to_window
from studio.explain.fusion import fusion_weights
from studio.explain.gradcam import per_pixel, pooled, tile_pass
from studio.explain.heatmaps import explain_image, explain_object
from studio.explain.settings import DEPTHS, METHODS, Settings
from studio.explain.trust import measure_trust
from studio.inference import predict
from studio.inference.objects import one_per_object
from studio.inference.predict import detector_of, predict_file
from studio.media import images
from studio.media.images import read_image
from studio.media.picture import Photo
from studio.workspace.models import find_model
from tests.helpers import STREET, nadir

SIZE = (512, 384)
MODELS = ["yolov5n-p2", "bpim-n", "rtdetr-n", "cbw-detr-n"]


@pytest.fixture(params=MODELS)
def model(request):
    return find_model(request.param).scaled(1)


@pytest.fixture
def yolo():
    return find_model("yolov5n-p2").scaled(1)


@pytest.fixture
def tile(tmp_path):
    """A piece of the sample with many cars of one size, which is one tile for a YOLO."""
    return saved(read_image(STREET)[200:584, :512], tmp_path / "tile.png")


@pytest.fixture
def square(holdout, tmp_path):
    """A few pedestrians among parked cars."""
    pixels = read_image(holdout / "images/0000312_00601_d_0000417.jpg")
    return saved(pixels[:384, 128:576], tmp_path / "square.png")


def saved(pixels, path):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(np.ascontiguousarray(pixels)).save(path)
    return path


def detections(model, path, name="car", threshold=None):
    found = above(predict_file(model, path), threshold or model.card.threshold)
    return found[found.class_id == model.card.classes.index(name)]


def cars(model, path):
    return detections(model, path).xyxy.round().astype(int)


def near(boxes, shape, margin=8):
    mask = np.zeros(shape, dtype=bool)
    for left, top, right, bottom in np.add(boxes, [-margin, -margin, margin, margin]).clip(0):
        mask[int(top) : int(bottom), int(left) : int(right)] = True
    return mask


def share_in(heat, boxes, margin=0):
    return heat[near(boxes, heat.shape, margin)].sum() / heat.sum()


def hottest_on(heat, boxes):
    """The share of the hottest pixels, a quarter as many as the boxes cover, on or beside them."""
    count = near(boxes, heat.shape, 0).sum() // 4
    return near(boxes, heat.shape).ravel()[np.argsort(-heat.ravel())[:count]].mean()


def test_per_pixel_is_the_librarys_grad_cam_plus_plus_on_maps_of_one_position():
    activations = torch.rand(6, 3, 2, generator=torch.Generator().manual_seed(0)) * 3
    gradients = torch.randn(6, 3, 2, generator=torch.Generator().manual_seed(1))
    ours = per_pixel(activations, gradients)
    for y, x in np.ndindex(3, 2):
        place = np.s_[:, y : y + 1, x : x + 1]
        theirs = pooled(activations[place], gradients[place])
        assert ours[y, x].item() == pytest.approx(theirs.item(), abs=1e-3)


def test_a_detr_trained_on_one_image_at_a_time_gets_the_gradients_of_a_pair():
    card = find_model("cbw-detr-n").card
    network = build_network(card.architecture, 2).eval()
    network.training = True
    features = torch.rand(1, network.size.hidden, 8, 8)
    gradients = []
    for batch in (1, 2):
        fused = features.repeat(batch, 1, 1, 1).requires_grad_()
        with network.fused[0].register_forward_hook(lambda *_, fused=fused: fused):
            tokens = network.encode(torch.zeros(batch, 3, 64, 64)).tokens
        weights = torch.rand(tokens.shape[1:], generator=torch.Generator().manual_seed(0))
        gradients.append(torch.autograd.grad((tokens * weights).sum(), fused)[0][0])
    assert torch.allclose(*gradients, atol=1e-5)


def test_an_objects_map_is_on_that_object_and_not_on_a_second_car(model, tile):
    first, *others = cars(model, tile)
    second = next(box for box in others if np.abs(box - first)[:2].max() > 120)
    for own, other in ((first, second), (second, first)):
        heatmap = explain_object(model, tile, own.tolist(), ["car"])
        heat = heatmap.at_image_size(SIZE)
        assert share_in(heat, [own], margin=16) > 0.6 and share_in(heat, [other]) < 0.02
        assert heatmap.diagnosis.startswith("It reported car at")


@pytest.mark.parametrize("name", [*MODELS, "exported.onnx"])
def test_a_pedestrian_map_is_on_pedestrians_and_not_on_cars(name, square, tmp_path):
    if name.endswith(".onnx"):
        nadir("export", "yolov5n-p2", "--out", name := str(tmp_path / name))
    model = find_model(name).scaled(1)
    pedestrians = detections(model, square, "pedestrian").xyxy
    heat = explain_image(model, square, ["pedestrian"]).heat
    assert len(pedestrians) and len(cars(model, square)) > 3
    assert hottest_on(heat, pedestrians) >= 0.8


def test_the_maps_change_when_the_weights_are_randomised(model, tile, tmp_path):
    torch.manual_seed(0)
    network = build_network(model.card.architecture, len(model.card.classes))
    save_checkpoint(network, model.card, tmp_path / "random.safetensors")
    box = cars(model, tile)[0].tolist()
    heatmap = explain_object(model, tile, box)
    trained = heatmap.heat
    # The same input and box, so that only the weights differ.
    [window] = heatmap.targets
    detector = detector_of(find_model(str(tmp_path / "random.safetensors")), "torch")
    with tile_pass(detector, Photo(read_image(tile)).read(window), "neck") as seen:
        match = seen.candidates.best_for(to_window(np.array(box), window), [3])
        random = seen.heat([match], "per-pixel")
    assert random.any()
    assert np.abs(trained / trained.sum() - random / random.sum()).sum() > 0.4


@pytest.mark.parametrize("thorough", [False, True])
def test_the_map_is_made_at_the_scale_chosen_for_the_image(thorough, tile, monkeypatch):
    chosen = ChosenScale(0.7, "resolution", "its pixels are small")
    monkeypatch.setattr(predict, "resolution_of", lambda path: "known")
    monkeypatch.setattr(predict, "scale_for_resolution", lambda card, resolution: chosen)
    model = find_model("yolov5n-p2").made_thorough(thorough)
    boxes = cars(model, tile)
    for heatmap in (explain_image(model, tile, ["car"]), explain_object(model, tile, boxes[0])):
        [window] = heatmap.targets
        assert window.zoom[0] == pytest.approx(0.7, abs=0.01)
        assert share_in(heatmap.at_image_size(SIZE), boxes, 16) > 0.6


def test_a_tile_is_not_scaled_alone(yolo, tile):
    """With each tile scaled to its own peak, every tile would reach 1."""
    model = replace(yolo, card=replace(yolo.card, tile=256))
    heatmap = explain_image(model, tile, ["car"])
    peaks = [heatmap.heat[near(rows[:, :4], SIZE[::-1])].max() for rows in heatmap.targets.values()]
    assert len(peaks) > 2 and min(peaks) < 0.98
    assert sum(map(len, heatmap.targets.values())) == len(cars(model, tile))


def test_eigencam_covers_every_tile_and_ignores_the_class(yolo, tile):
    model = replace(yolo, card=replace(yolo.card, tile=320))
    eigen = Settings("eigencam")
    car, bus = (explain_image(model, tile, [name], settings=eigen) for name in ("car", "bus"))
    assert np.array_equal(car.heat, bus.heat) and len(car.targets) == 4
    assert all(
        car.heat[top:bottom, left:right].any() for left, top, right, bottom, *_ in car.targets
    )


def test_the_map_follows_the_confidence(yolo, tile):
    found = detections(yolo, tile)
    between = float(np.median(found.confidence))
    weakest = found.xyxy[[found.confidence.argmin()]]
    usual = explain_image(yolo, tile, ["car"])
    strict = explain_image(yolo, tile, ["car"], settings=Settings(confidence=between))
    assert share_in(strict.heat, weakest) < share_in(usual.heat, weakest) / 5
    assert f"for {(found.confidence >= between).sum()} detections of car" in strict.caption
    nothing = explain_image(yolo, tile, settings=Settings(confidence=1))
    assert not nothing.heat.any() and measure_trust(yolo, tile, nothing) is None


def test_an_object_under_two_classes_can_count_once(yolo, tile):
    found = above(predict_file(yolo, tile), 0.1)
    objects = one_per_object(found, yolo.card.classes)
    heatmap = explain_image(yolo, tile, settings=Settings(confidence=0.1, one_per_object=True))
    assert len(objects) < len(found) and f"for {len(objects)} detections" in heatmap.caption
    second = found[~np.isin(found.confidence, objects.confidence)][[0]]
    name = yolo.card.classes[second.class_id[0]]
    once = Settings(confidence=0.1, one_per_object=True)
    hidden = explain_object(yolo, tile, second.xyxy[0], [name], settings=once)
    assert hidden.diagnosis.startswith(f"Its second guess is {name}") and hidden.heat.any()
    assert not explain_object(yolo, tile, second.xyxy[0], settings=once).caption.endswith(name)


@pytest.mark.parametrize("name", ["yolov5n-p2", "rtdetr-n"])
def test_each_method_and_depth_gives_a_map_of_its_own(name, tile):
    model = find_model(name).scaled(1)
    box = cars(model, tile)[0].tolist()
    choices = {Settings(method) for method in METHODS} | {Settings(depth=d) for d in DEPTHS}
    maps = [explain_object(model, tile, box, settings=each).heat for each in choices]
    for i, heat in enumerate(maps):
        assert np.isfinite(heat).all() and heat.any()
        assert all(np.abs(heat - other).max() > 0.01 for other in maps[:i])


def test_deleting_the_hottest_pixels_costs_more_than_deleting_others(yolo, square):
    heatmap = explain_image(yolo, square, ["pedestrian"])
    trust = measure_trust(yolo, square, heatmap)
    boxes = detections(yolo, square, "pedestrian").xyxy
    assert trust.heat_on_objects == pytest.approx(share_in(heatmap.heat, boxes, 8), 0.03)
    assert trust.fall_without_hottest > max(0.1, 3 * trust.fall_without_random)
    moved = replace(heatmap, heat=np.roll(heatmap.heat, 90, (0, 1)))
    misplaced = measure_trust(yolo, square, moved)
    assert misplaced.fall_without_hottest < trust.fall_without_hottest / 2
    assert misplaced.heat_on_objects < trust.heat_on_objects / 2


def test_the_sentence_uses_the_threshold_that_it_is_given(yolo, tile):
    weakest = detections(yolo, tile)[[-1]]
    score = weakest.confidence[0]
    raised = Settings(confidence=score + 0.02)
    heatmap = explain_object(yolo, tile, weakest.xyxy[0], ["car"], settings=raised)
    assert f"car at {score:.2f} (overlap 1.00)" in heatmap.diagnosis
    assert f"under the threshold of {score + 0.02:.2f}" in heatmap.diagnosis
    confused = explain_object(yolo, tile, cars(yolo, tile)[0], ["bicycle"]).diagnosis
    assert "best candidate is bicycle" in confused and "It reported car at" in confused
    foreign = explain_object(yolo, tile, cars(yolo, tile)[0], ["boat"]).diagnosis
    assert foreign.startswith("It has no class boat. It reported car at")


def test_without_tiles_the_map_is_of_the_letterboxed_input(yolo, tmp_path):
    model = replace(yolo, card=replace(yolo.card, shrinks_tiles=False)).untiled()
    image = saved(read_image(STREET)[200:500, :700], tmp_path / "wide.png")
    heatmap = explain_image(model, image, ["car"])
    [(window, explained)] = heatmap.targets.items()
    assert window.top < -100 and len(explained) == len(cars(model, image)) > 2
    assert hottest_on(heatmap.heat, cars(model, image)) > 0.95
    box = cars(model, image)[0]
    assert share_in(explain_object(model, image, box).at_image_size((700, 300)), [box], 16) > 0.6


def test_a_network_that_pads_its_own_input_gets_no_squeezed_map(yolo, tile):
    box = max(cars(yolo, tile), key=lambda box: box[0])
    network = detector_of(yolo, "torch").network
    with network.register_forward_pre_hook(lambda _, given: F.pad(given[0], (0, 256), value=0.45)):
        heat = explain_object(yolo, tile, box).at_image_size(SIZE)
    assert share_in(heat, [box], 16) > 0.6


def test_a_plugin_is_explained_by_masking(blobs, tmp_path):
    pixels = np.full((200, 300, 3), 90, np.uint8)
    pixels[60:76, 100:120] = pixels[60:76, 135:155] = (255, 0, 0)
    image = saved(pixels, tmp_path / "patches.png")
    model = find_model(blobs)
    heatmap = explain_object(model, image, [100, 60, 120, 76])
    heat = heatmap.at_image_size((300, 200))
    assert heatmap.caption.startswith("D-RISE for")
    assert heat[60:76, 100:120].mean() > 5 * heat[60:76, 135:155].mean()
    assert hottest_on(heat, [[100, 60, 120, 76]]) > 0.9
    assert "proposed no box here" in explain_object(model, image, [10, 10, 30, 30]).diagnosis
    with pytest.raises(NadirError, match="Explain one object"):
        explain_image(model, image)


def test_a_graph_that_autograd_cannot_run_says_why(yolo, tile, monkeypatch):
    def refuse(model, runtime):
        raise NadirError("odd.onnx cannot run with gradients: Nadir has no gradient for Selu.")

    monkeypatch.setattr(sources, "detector_of", refuse)
    graph = replace(yolo, kind="onnx")
    assert sources.explainable(graph) is None
    with pytest.raises(NadirError, match=r"for Selu\. Explain one object"):
        explain_image(graph, tile)


def test_too_many_tiles_are_refused_before_any_pixel_is_decoded(tmp_path, monkeypatch):
    Image.new("L", (2000, 2000)).save(image := tmp_path / "wide.jpg")
    image.write_bytes(image.read_bytes()[:1000])
    monkeypatch.delattr(sources, "detector_of")
    arguments = ["--model", "yolov5n-p2", "--scale", 8, "--out", tmp_path / "map.png"]
    assert "explain one object of it" in nadir("explain", image, *arguments, status=1).err


def test_awfs_weights_sum_to_one_over_the_image(yolo, tile):
    _, maps = fusion_weights(find_model("bpim-n").scaled(1), tile)
    total = sum(each.heat for name, each in maps.items() if name.endswith("in P3"))
    assert total == pytest.approx(np.ones(SIZE[::-1]), abs=1e-4)
    assert fusion_weights(yolo, tile) == ({}, {})
    assert len(fusion_weights(find_model("cbw-detr-n"), tile)[0]) == 4


def test_the_command_writes_a_map_that_lies_on_the_detections(yolo, tile, tmp_path):
    arguments = ["explain", tile, "--model", "yolov5n-p2", "--class", "car", "--scale", 1.2]
    said = nadir(*arguments, "--confidence", 0.5, "--out", tmp_path / "map.npy").out
    shown = one_per_object(above(predict_file(yolo.scaled(1.2), tile), 0.5), yolo.card.classes)
    boxes = shown.xyxy[shown.class_id == yolo.card.classes.index("car")]
    heat = np.load(tmp_path / "map.npy")
    assert heat.shape == SIZE[::-1] and hottest_on(heat, boxes) > 0.95
    assert f"for {len(boxes)} detections of car from 0.50" in said and "hottest pixels" in said

    nadir(*arguments, "--confidence", 0.5, "--out", tmp_path / "map.png")
    changed = (read_image(tmp_path / "map.png") != read_image(tile)).any(2)
    assert changed[heat > 0.5].all() and not changed[heat == 0].any()


def test_of_a_large_image_the_command_writes_the_objects_tile(yolo, tmp_path, monkeypatch):
    box = ",".join(map(str, cars(yolo, STREET)[0]))
    for module in (images, sources):
        monkeypatch.setattr(module, "LARGE_PIXELS", 1000)
    monkeypatch.setattr(sources, "scale_of", None)
    arguments = ["--model", "yolov5n-p2", "--box", box, "--out", tmp_path / "map.npy"]
    part = re.search(r"for the part ([\d,]+)", nadir("explain", STREET, *arguments).out)[1]
    left, top, right, bottom = map(int, part.split(","))
    heat = np.load(tmp_path / "map.npy")
    moved = (cars(yolo, STREET)[0] - [left, top] * 2) * heat.shape[1] / (right - left)
    assert (right - left, bottom - top) != images.image_size(STREET)
    assert share_in(heat, [moved], 16) > 0.6


def test_the_command_replaces_its_own_overlay_and_no_other_image(tile, tmp_path):
    arguments = ["explain", tile, "--model", "yolov5n-p2", "--box", "10,10,40,40", "--out"]
    photo = saved(read_image(tile), tmp_path / "photo.png")
    before = photo.read_bytes()
    for taken in (photo, tile):
        assert f"would replace {taken.name}" in nadir(*arguments, taken, status=1).err
    assert photo.read_bytes() == tile.read_bytes() == before
    nadir(*arguments, tmp_path / "map.png")
    nadir(*arguments, tmp_path / "map.png", "--whole-image", "--scale", "auto")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--method", "shap"], "choose per-pixel, layercam"),
        (["--depth", "tail"], "choose backbone, neck, head"),
        (["--confidence", 2], "between 0 and 1"),
        (["--box", "900,900,950,950"], "512×384"),
        (["--box", "1,1,9,9", "--class", "boat"], "has no class boat"),
        (["--box", "50,50,20,20"], "not its size"),
        (["--scale", 0], "scale must be between"),
        (["--device", "abacus"], "abacus"),
    ],
)
def test_the_command_names_what_is_wrong(options, message, tile, tmp_path, monkeypatch):
    monkeypatch.setenv("NADIR_DEVICE", "auto")
    arguments = ["explain", tile, "--model", "yolov5n-p2", "--out", tmp_path / "map.png"]
    assert message in nadir(*arguments, *options, status=1).err


def test_a_folder_is_not_called_a_damaged_image(tmp_path):
    arguments = ["explain", tmp_path, "--model", "yolov5n-p2", "--out", tmp_path / "map.png"]
    assert "is a folder" in nadir(*arguments, status=1).err


def test_the_benchmark_measures_its_three_goals(tile, tmp_path):
    folder = saved(read_image(tile), tmp_path / "data" / "tile.png").parent
    options = ["--dataset", folder, "--model", "yolov5n-p2", "--repeats", 1, "--json"]
    [row] = json.loads(nadir("bench", "heatmaps", *options).out)["heatmaps"]
    assert row["maps"] == 1 and row["hottest on class %"] > 80 > row["by chance %"]
    assert row["score fall %"] > row["random fall %"] and row["object map in passes"] > 0


@pytest.mark.parametrize(("clicked", "lost"), [(0, False), (1, True), (2, False)])
def test_the_page_knows_a_label_whose_box_counts_for_its_neighbour(clicked, lost):
    from studio.ui.screens.explain import _lost_to_a_neighbour

    labels = [[0, 0, 20, 20, 3, 1], [2, 0, 22, 20, 3, 1], [90, 0, 110, 20, 3, 1]]
    layer = {"threshold": 0.3, "boxes": [[0, 0, 20, 20, 0.8, 3, 1, 0]]}
    scene = {"labels": labels, "focus": {"box": labels[clicked][:4]}}
    assert _lost_to_a_neighbour(scene, layer) == lost

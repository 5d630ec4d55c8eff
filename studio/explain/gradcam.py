"""Grad-CAM++ on one tile, for many detections at once or for a single one."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pytorch_grad_cam import GradCAMPlusPlus
from torch import Tensor, nn
from torchvision.ops import box_iou

from backends.common.network import Readable
from backends.common.tiles import padded
from backends.detector import Explainable, Pixels
from backends.runtimes.eager import as_input

Heat = NDArray[np.float32]


class Evidence(nn.Module):
    """A network as the library wants it: one item for each image."""

    def __init__(self, network: Readable):
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> list[tuple[Tensor, Tensor]]:
        raw = self.network(images)
        return [(self.network.logits(raw)[0], self.network.decode(raw).scores[0].detach())]


class PerPixel(GradCAMPlusPlus):  # type: ignore[misc]
    """Grad-CAM++ without its last sum over positions.

    With one weight for each channel, every car of one size would get the same map.
    """

    def get_cam_image(
        self, image: Any, layer: Any, targets: Any, activations: Heat, grads: Heat, *_: Any
    ) -> Heat:
        # Given each position as a map of its own that holds its channel's sum, the library's
        # formula yields that position's weight.
        sums = np.broadcast_to(activations.sum((2, 3), keepdims=True), grads.shape)
        flat = (array.reshape(1, -1, 1, 1) for array in (sums, grads))
        weights = self.get_cam_weights(image, layer, targets, *flat).reshape(grads.shape)
        return np.asarray((weights * activations).sum(1))


def class_heat(detector: Explainable, tile: Pixels, classes: list[int], threshold: float) -> Heat:
    """For every candidate of these classes that reaches the threshold."""

    def target(output: tuple[Tensor, Tensor]) -> Tensor:
        logits, scores = (part[:, classes] for part in output)
        return logits[scores >= min(threshold, float(scores.max()))].mean()

    with detector.lock:
        return _heat(GradCAMPlusPlus, detector, detector.network.heatmap_layers(), tile, target)


def object_heat(
    detector: Explainable, tile: Pixels, xyxy: list[float], classes: list[int]
) -> tuple[Heat, int, float]:
    """For the candidate that best answers for a box, however faint; with its class and score."""
    network = detector.network
    with detector.lock:
        with torch.no_grad():
            raw = network(as_input(padded([tile], detector.card), network))
            boxes, scores = (part[0] for part in network.decode(raw))
        overlap = box_iou(boxes, boxes.new_tensor([xyxy])).nan_to_num()
        merit = scores[:, classes] * overlap * (overlap >= min(0.5, float(overlap.max())))
        candidate, column = divmod(int(merit.argmax()), len(classes))
        layers, chosen = network.heatmap_layers_of(raw, candidate), (candidate, classes[column])
        heat = _heat(PerPixel, detector, layers, tile, lambda output: output[0][chosen])
    return heat, chosen[1], float(scores[chosen])


def _heat(
    method: Any, detector: Explainable, layers: list[nn.Module], tile: Pixels, target: Any
) -> Heat:
    images = as_input(padded([tile], detector.card), detector.network).requires_grad_()
    # The method is derived for activations that are never negative, and diverges on others.
    cam = method(Evidence(detector.network), layers, reshape_transform=torch.relu)
    try:
        with torch.enable_grad():
            [heat] = cam(images, [target])
    finally:
        cam.activations_and_grads.release()
    return np.asarray(heat[: tile.shape[0], : tile.shape[1]], dtype=np.float32)

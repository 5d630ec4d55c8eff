"""A tiny detector, and its ONNX file in each exporter's layout."""

import json
import warnings

import onnx
import torch
from torch import nn
from torch.nn import functional as F
from torchvision.ops import batched_nms, box_convert

from backends.detector import IMAGENET_DEVIATION, IMAGENET_MEAN

SIZE = (64, 96)
CLASSES = ["car", "van", "bus"]
KEPT = 20


def block(inputs, outputs, stride=1):
    conv = nn.Conv2d(inputs, outputs, 3, stride, 1)
    nn.init.kaiming_normal_(conv.weight)
    return nn.Sequential(conv, nn.SiLU())


class TinyYolo(nn.Module):
    """Two stages, a neck that goes up and down, and heads with a box and a class branch."""

    def __init__(self, channels=3, classes=3):
        super().__init__()
        torch.manual_seed(0)
        self.stem = nn.Sequential(block(channels, 8, 2), block(8, 8, 2), block(8, 8, 2))
        self.residual = block(8, 8)
        self.deep = nn.Sequential(block(8, 8, 2), block(8, 8))
        self.down = block(8, 8, 2)
        self.fuse = nn.ModuleList(block(16, 8) for _ in range(2))
        self.locate = nn.ModuleList(self.branch(4) for _ in range(2))
        self.classify = nn.ModuleList(self.branch(classes) for _ in range(2))

    @staticmethod
    def branch(outputs):
        return nn.Sequential(block(8, 8), nn.Conv2d(8, outputs, 1))

    def maps(self, images):
        fine = self.stem(images)
        fine = fine + self.residual(fine)
        coarse = self.deep(fine)
        upper = torch.cat([F.interpolate(coarse, scale_factor=2), fine], 1)
        first = self.fuse[0](upper)
        lower = torch.cat([self.down(first), coarse], 1)
        heads = [first, self.fuse[1](lower)]
        return {"backbone": [fine, coarse], "neck": [upper, lower], "head": heads}

    def forward(self, images):
        """Return (B, N, 4) centres and sizes as shares of the input, and (B, N, C) logits."""
        heads = self.maps(images)["head"]
        boxes, logits = (
            torch.cat([layer(x).flatten(2) for layer, x in zip(branch, heads, strict=True)], 2)
            for branch in (self.locate, self.classify)
        )
        return boxes.transpose(1, 2).sigmoid(), logits.transpose(1, 2)


def in_pixels(shares):
    return shares * torch.tensor([SIZE[1], SIZE[0]] * 2)


def corners(shares):
    return box_convert(in_pixels(shares), "cxcywh", "xyxy")


def best(boxes, logits):
    scores, index = logits.sigmoid().flatten(1).topk(KEPT)
    rows = (index // logits.shape[2])[..., None].expand(-1, -1, 4)
    return index % logits.shape[2], boxes.gather(1, rows), scores


def six_columns(labels, boxes, scores):
    return torch.cat([boxes, scores[..., None], labels[..., None].float()], 2)


def suppressed(shares, logits):
    scores, labels = logits.sigmoid()[0].max(1)
    kept = scores > 0.3
    boxes, scores, labels = corners(shares)[0][kept], scores[kept], labels[kept]
    keep = batched_nms(boxes, scores, labels, 0.7)[:KEPT]
    return six_columns(labels[keep][None], boxes[keep][None], scores[keep][None])


def with_objectness(shares, logits):
    return torch.cat([in_pixels(shares), torch.ones_like(logits[..., :1]), logits.sigmoid()], 2)


ENDINGS = {
    "yolov5": with_objectness,
    "yolov8": lambda b, s: torch.cat([in_pixels(b), s.sigmoid()], 2).transpose(1, 2),
    "end-to-end": lambda b, s: six_columns(*best(corners(b), s)),
    "nms": suppressed,
    "rtdetr": lambda b, s: torch.cat([b, s.sigmoid()], 2),
    "rtdetr-best": lambda b, s: six_columns(*best(b, s)),
    "rf-detr": lambda b, s: (b, s),
    "d-fine": None,
}


def angle_of(shares):
    return shares[..., :1] + 0.3


def best_with_angle(shares, logits):
    scores, index = logits.sigmoid().flatten(1).topk(KEPT)
    rows = (index // logits.shape[2])[..., None]
    boxes = in_pixels(shares).gather(1, rows.expand(-1, -1, 4))
    kept = six_columns(index % logits.shape[2], boxes, scores)
    return torch.cat([kept, angle_of(shares).gather(1, rows)], 2)


ORIENTED_ENDINGS = {
    "obb": lambda b, s: torch.cat([in_pixels(b), s.sigmoid(), angle_of(b)], 2).transpose(1, 2),
    "obb-end-to-end": best_with_angle,
}


class Exported(nn.Module):
    def __init__(self, network, layout):
        super().__init__()
        self.network = network
        self.layout = layout

    def forward(self, images, sizes=None):
        shares, logits = self.network(images)
        if self.layout == "d-fine":
            xyxy = box_convert(shares, "cxcywh", "xyxy") * sizes.repeat(1, 2)[:, None]
            return best(xyxy, logits)
        return (ENDINGS | ORIENTED_ENDINGS)[self.layout](shares, logits)


def as_its_exporter_feeds(images, layout):
    if layout != "rf-detr":
        return images
    mean, deviation = torch.tensor([IMAGENET_MEAN, IMAGENET_DEVIATION])[..., None, None]
    return (images - mean) / deviation


def export(network, layout, path, *, channels=3, batch=1, classes=CLASSES, size=SIZE):
    """Write the file with the input names, output names and metadata of the layout's exporter."""
    inputs = {"images": torch.rand(batch, channels, *size)}
    if layout == "d-fine":
        inputs["orig_target_sizes"] = torch.tensor([size[::-1]] * batch)
    outputs = {"rf-detr": ["dets", "labels"], "d-fine": ["labels", "boxes", "scores"]}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            Exported(network, layout).eval(),
            tuple(inputs.values()),
            path,
            dynamo=False,
            opset_version=17,
            input_names=list(inputs),
            output_names=outputs.get(layout, ["output0"]),
        )
    if layout in outputs:
        path.with_suffix(".json").write_text(json.dumps({"classes": classes}))
        return path
    task = {} if layout == "yolov5" else {"task": "obb" if "obb" in layout else "detect"}
    return with_metadata(path, names=str(dict(enumerate(classes))), **task)


def with_metadata(path, **metadata):
    model = onnx.load(path)
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path

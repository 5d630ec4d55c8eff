"""Object-detection models from Hugging Face, by name or folder. Their own code is never run."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.ops import box_convert

from backends.card import Card
from backends.common.errors import NadirError
from backends.common.files import content_hash
from backends.common.network import Candidates, Depth, Readable
from backends.detr.published import import_rtdetr, is_rtdetr_r18

SETTINGS = ["config.json", "preprocessor_config.json"]


class HubNetwork(Readable):
    def __init__(self, model: Any, processor: Any):
        super().__init__()
        self.model, normalises = model, getattr(processor, "do_normalize", False)
        mean, deviation = (processor.image_mean, processor.image_std) if normalises else ([0], [1])
        self.register_buffer("mean", torch.tensor(mean).view(-1, 1, 1))
        self.register_buffer("deviation", torch.tensor(deviation).view(-1, 1, 1))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Class logits, and boxes as xyxy in pixels."""
        output = self.model(pixel_values=(images - self.mean) / self.deviation)  # type: ignore[operator]
        pixels = torch.tensor([images.shape[3], images.shape[2]] * 2, device=images.device)
        return output.logits.float(), box_convert(
            output.pred_boxes.float(), "cxcywh", "xyxy"
        ) * pixels

    def _has_background(self, logits: Tensor) -> bool:
        return bool(logits.shape[-1] > self.model.config.num_labels)

    def decode(self, raw: tuple[Tensor, Tensor]) -> Candidates:
        logits, xyxy = raw
        chances = logits.softmax(-1)[..., :-1] if self._has_background(logits) else logits.sigmoid()
        return Candidates(xyxy, chances)

    def logits(self, raw: tuple[Tensor, Tensor]) -> Tensor:
        logits = raw[0]
        return logits[..., :-1] - logits[..., -1:] if self._has_background(logits) else logits

    def heatmap_layers(self, depth: Depth = "neck") -> list[nn.Module]:
        return self._last_convolutions

    @cached_property
    def _last_convolutions(self) -> list[nn.Module]:
        """The last one that runs at each of the strides 8, 16 and 32."""
        side, last = 320, dict[int, nn.Module]()
        hooks = [
            layer.register_forward_hook(lambda m, _, out: last.update({side // out.shape[-1]: m}))
            for layer in self.modules()
            if isinstance(layer, nn.Conv2d)
        ]
        with torch.no_grad():
            self(torch.zeros(1, 3, side, side, device=next(self.parameters()).device))
        for hook in hooks:
            hook.remove()
        return [last[stride] for stride in (8, 16, 32) if stride in last]


def hub_card(source: str) -> tuple[Card, str]:
    """The card, and a text that changes whenever the weights do."""
    folder = _folder(source, SETTINGS)
    name = folder.name if Path(source).is_dir() else source
    local = sorted(folder.glob("*.safetensors")) if Path(source).is_dir() else []
    # A folder in the hub's cache is named after its commit.
    version = "-".join(map(content_hash, local)) or folder.name
    with _explained(source):
        if local and is_rtdetr_r18(folder):
            return import_rtdetr(folder)[1], version
        from transformers import AutoConfig

        labels = AutoConfig.from_pretrained(folder, trust_remote_code=False).id2label
        size = dict(_processor(folder).size)
    tile = size.get("shortest_edge") or size.get("height") or size.get("max_height") or 800
    classes = [str(labels.get(i, i)) for i in range(len(labels))]
    flexible = bool(size.get("shortest_edge"))
    return Card(
        name, classes, tile=tile, shrinks_tiles=flexible, threshold=0.5, nms_iou=None
    ), version


def hub_network(source: str) -> Readable:
    folder = _folder(source, [*SETTINGS, "*.safetensors", "*.safetensors.index.json"])
    if not any(folder.glob("*.safetensors")):
        raise NadirError(f"{source} has no safetensors weights, and Nadir opens no pickles.")
    with _explained(source):
        if Path(source).is_dir() and is_rtdetr_r18(folder):
            return import_rtdetr(folder)[0]
        from transformers import AutoModelForObjectDetection

        model, report = AutoModelForObjectDetection.from_pretrained(
            folder, use_safetensors=True, trust_remote_code=False, output_loading_info=True
        )
        if report["missing_keys"]:
            raise NadirError(f"{source} lacks weights that a detector needs; choose a trained one.")
        return HubNetwork(model.float(), _processor(folder))


def _processor(folder: Path) -> Any:
    from transformers import AutoImageProcessor

    return AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)


def _folder(source: str, files: list[str]) -> Path:
    """The hub is asked only for what the cache lacks, so a known model needs no network."""
    if Path(source).is_dir():
        return Path(source)
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    with _explained(source):
        if isinstance(config := try_to_load_from_cache(source, SETTINGS[0]), str):
            folder = Path(config).parent
            if all(any(folder.glob(pattern)) for pattern in files[:3]):
                return folder
        return Path(snapshot_download(source, allow_patterns=files))


@contextmanager
def _explained(source: str) -> Iterator[None]:
    try:
        yield
    except NadirError:
        raise
    except Exception as error:  # The hub, the network and each model's class raise their own.
        own_code = "trust_remote_code" in str(error)
        reason = "it needs its own code, which Nadir never runs" if own_code else str(error)
        first_line = next(iter(reason.strip().splitlines()), type(error).__name__).rstrip(".")
        raise NadirError(
            f"{source} cannot be opened as a Hugging Face detector: {first_line}."
        ) from error

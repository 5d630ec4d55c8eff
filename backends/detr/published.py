"""Importing an `rtdetr_r18vd` checkpoint, as `transformers` saves it."""

import json
import math
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from backends.card import Card
from backends.common.checkpoint import read_tensors
from backends.common.errors import NadirError
from backends.detector import IMAGENET_DEVIATION, IMAGENET_MEAN, STRIDE
from backends.detr.config import DetrConfig
from backends.detr.model import Detr

WEIGHTS = "model.safetensors"
PUBLISHED_SIDE = 640

# Applied in order, each to the result of those before.
RENAMES = [
    (r"^model\.", ""),
    (r"\.(convolution|conv)\.", ".0."),
    (r"\.(normalization|norm)\.", ".1."),
    (r"^backbone\.model\.embedder\.embedder", "backbone.stem"),
    (r"^backbone\.model\.encoder\.stages\.(\d)\.layers", r"backbone.stages.\1"),
    (r"\.layer\.0\.", ".enter."),
    (r"\.layer\.1\.", ".refine."),
    (r"\.shortcut\.1\.(\d)", r".shortcut.\1"),
    (r"^encoder_input_proj", "project"),
    (r"^decoder_input_proj", "memory"),
    (r"^encoder\.(encoder|aifi)\.0\.layers\.0", "aifi"),
    (r"^aifi\.self_attn_layer_norm", "aifi.attention_norm"),
    (r"^aifi\.final_layer_norm", "aifi.mlp_norm"),
    (r"^encoder\.lateral_convs", "neck.lateral"),
    (r"^encoder\.downsample_convs", "neck.down"),
    (r"^encoder\.fpn_blocks", "neck.top_down"),
    (r"^encoder\.pan_blocks", "neck.bottom_up"),
    *[(rf"bottlenecks\.{i}\.conv1", f"deep.{i + 1}.wide") for i in range(3)],
    *[(rf"bottlenecks\.{i}\.conv2", f"deep.{i + 1}.point") for i in range(3)],
    (r"\.conv1\.", ".deep.0."),
    (r"\.conv2\.", ".shallow."),
    (r"\.conv3\.", ".out."),
    (r"self_attn\.q_proj", "attention.query"),
    (r"self_attn\.k_proj", "attention.key"),
    (r"self_attn\.v_proj", "attention.value"),
    (r"self_attn\.(out|o)_proj", "attention.out"),
    (r"encoder_attn\.sampling_offsets", "sampling.offsets"),
    (r"encoder_attn\.attention_weights", "sampling.weights"),
    (r"encoder_attn\.value_proj", "sampling.value"),
    (r"encoder_attn\.output_proj", "sampling.out"),
    (r"(mlp\.)?fc1", "mlp.0"),
    (r"(mlp\.)?fc2", "mlp.2"),
    (r"self_attn_layer_norm", "norms.0"),
    (r"encoder_attn_layer_norm", "norms.1"),
    (r"final_layer_norm", "norms.2"),
    (r"query_pos_head", "position"),
    (r"^enc_output", "selection.embed"),
    (r"^enc_score_head", "selection.heads.classify"),
    (r"^enc_bbox_head", "selection.heads.locate"),
    (r"^(decoder\.)?class_embed\.(\d)", r"decoder.heads.\2.classify"),
    (r"^(decoder\.)?bbox_embed\.(\d)", r"decoder.heads.\2.locate"),
    *[(rf"(position|locate)\.layers\.{i}", rf"\1.{2 * i}") for i in range(3)],
    (r"^denoising_class_embed", "denoising"),
]

# Settings that change the outputs, with the values of rtdetr_r18vd. Most change no weight's shape.
PUBLISHED = {
    "activation_function": "silu",
    "batch_norm_eps": 1e-5,
    "d_model": 256,
    "decoder_activation_function": "relu",
    "decoder_attention_heads": 8,
    "decoder_ffn_dim": 1024,
    "decoder_layers": 3,
    "decoder_n_points": 4,
    "encode_proj_layers": [2],
    "encoder_activation_function": "gelu",
    "encoder_attention_heads": 8,
    "encoder_ffn_dim": 1024,
    "encoder_hidden_dim": 256,
    "encoder_layers": 1,
    "eval_size": None,
    "hidden_expansion": 0.5,
    "layer_norm_eps": 1e-5,
    "learn_initial_query": False,
    "normalize_before": False,
    "num_feature_levels": 3,
    "positional_encoding_temperature": 10000,
}
PUBLISHED_BACKBONE = {
    "depths": [2, 2, 2, 2],
    "downsample_in_first_stage": False,
    "hidden_act": "relu",
    "hidden_sizes": [64, 128, 256, 512],
    "layer_type": "basic",
}


class Preprocessing(BaseModel):
    """What `preprocessor_config.json` says, with RT-DETR's defaults for what it leaves out."""

    size: dict[str, int | None] | int = {"height": PUBLISHED_SIDE, "width": PUBLISHED_SIDE}
    do_rescale: bool = True
    rescale_factor: float = 1 / 255
    do_normalize: bool = False
    image_mean: tuple[float, ...] | float = IMAGENET_MEAN
    image_std: tuple[float, ...] | float = IMAGENET_DEVIATION

    @property
    def side(self) -> int | None:
        """The side of the input, if that is one square."""
        if isinstance(self.size, int):
            return None
        height, width = (self.size.get(n) or self.size.get(f"max_{n}") for n in ("height", "width"))
        return height if height == width else None

    @property
    def has_usual_levels(self) -> bool:
        """Whether pixels run from 0 to 1, or are normalised from there as for ImageNet."""
        imagenet = (self.image_mean, self.image_std) == (IMAGENET_MEAN, IMAGENET_DEVIATION)
        to_one = self.do_rescale and math.isclose(self.rescale_factor, 1 / 255, rel_tol=1e-4)
        return to_one and (imagenet or not self.do_normalize)


def is_rtdetr_r18(folder: Path) -> bool:
    """Tell whether Nadir's own RT-DETR computes what this folder's model does."""
    config = _config(folder)
    backbone = config.get("backbone_config") or {}
    if config.get("model_type") != "rt_detr" or "depths" not in backbone:
        return False
    preprocessing = _preprocessing(folder)
    side = preprocessing.side
    return (
        (folder / WEIGHTS).exists()
        and all(config.get(key, value) == value for key, value in PUBLISHED.items())
        and all(backbone.get(key, value) == value for key, value in PUBLISHED_BACKBONE.items())
        and preprocessing.has_usual_levels
        and side is not None
        and side % STRIDE == 0
        and config.get("anchor_image_size") in (None, side, [side, side])
    )


def import_rtdetr(folder: Path) -> tuple[Detr, Card]:
    """Open a folder for which `is_rtdetr_r18` holds, with its own size, levels and queries."""
    settings = _config(folder)
    preprocessing = _preprocessing(folder)
    labels = settings["id2label"]
    classes = [labels[str(i)] for i in range(len(labels))]
    config = DetrConfig(normalise=preprocessing.do_normalize)
    network = Detr(config, len(classes))
    network.selection.count = settings.get("num_queries", network.selection.count)
    tensors = {_renamed(name): t for name, t in read_tensors(folder / WEIGHTS).items()}
    try:
        network.load_state_dict(tensors)
    except RuntimeError as error:
        raise NadirError(f"{folder.name} does not have the layout of rtdetr_r18vd.") from error
    card = Card(
        folder.name,
        classes,
        asdict(config),
        parameters=sum(weight.numel() for weight in network.parameters()),
        tile=preprocessing.side or PUBLISHED_SIDE,
        shrinks_tiles=False,
        nms_iou=None,
    )
    return network.eval(), card


def _config(folder: Path) -> dict[str, Any]:
    return dict(json.loads((folder / "config.json").read_bytes()))


def _preprocessing(folder: Path) -> Preprocessing:
    file = folder / "preprocessor_config.json"
    return Preprocessing.model_validate_json(file.read_bytes() if file.exists() else "{}")


def _renamed(name: str) -> str:
    for pattern, replacement in RENAMES:
        name = re.sub(pattern, replacement, name)
    return name

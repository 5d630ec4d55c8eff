"""Importing an `rtdetr_r18vd` checkpoint, as `transformers` saves it."""

import json
import re
from dataclasses import asdict
from pathlib import Path

from backends.card import Card
from backends.common.checkpoint import read_tensors
from backends.common.errors import NadirError
from backends.detr.config import DetrConfig
from backends.detr.model import Detr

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


def is_rtdetr_r18(folder: Path) -> bool:
    config = json.loads((folder / "config.json").read_bytes())
    depths = (config.get("backbone_config") or {}).get("depths")
    return bool(config.get("model_type") == "rt_detr" and depths == [2, 2, 2, 2])


def import_rtdetr(folder: Path) -> tuple[Detr, Card]:
    labels = json.loads((folder / "config.json").read_bytes())["id2label"]
    classes, config = [labels[str(i)] for i in range(len(labels))], DetrConfig(normalise=False)
    network = Detr(config, len(classes))
    tensors = {_renamed(name): t for name, t in read_tensors(folder / "model.safetensors").items()}
    try:
        network.load_state_dict(tensors)
    except RuntimeError as error:
        raise NadirError(f"{folder.name} does not have the layout of rtdetr_r18vd.") from error
    count = sum(weight.numel() for weight in network.parameters())
    card = Card(folder.name, classes, asdict(config), count, shrinks_tiles=False, nms_iou=None)
    return network.eval(), card


def _renamed(name: str) -> str:
    for pattern, replacement in RENAMES:
        name = re.sub(pattern, replacement, name)
    return name

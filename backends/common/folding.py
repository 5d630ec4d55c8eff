"""Exact rewrites that make a trained network cheaper to run."""

import copy
from typing import TypeVar

from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from backends.detr.blocks import RepVGG

Module = TypeVar("Module", bound=nn.Module)


def folded(network: Module) -> Module:
    """A copy for inference, with BatchNorm and RepVGG's branches folded into convolutions."""
    network = copy.deepcopy(network).eval().requires_grad_(False)
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if isinstance(child, RepVGG):
                setattr(parent, name, child.for_inference())
    for block in list(network.modules()):
        if isinstance(block, nn.Sequential) and len(block) > 1:
            conv, norm = block[0], block[1]
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                block[0], block[1] = fuse_conv_bn_eval(conv, norm), nn.Identity()
    return network

"""Exact rewrites that make a trained network cheaper to run."""

import copy
from typing import TypeVar

from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from backends.detr.blocks import RepVGG

Module = TypeVar("Module", bound=nn.Module)


def folded(network: Module) -> Module:
    """Copy a network for inference, folding BatchNorm and RepVGG's branches into convolutions."""
    network = copy.deepcopy(network).eval().requires_grad_(False)
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if isinstance(child, RepVGG):
                setattr(parent, name, child.for_inference())
    for block in list(network.modules()):
        if isinstance(block, nn.Sequential) and len(block) > 1:
            conv, norm, *_ = block
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                block[0] = fuse_conv_bn_eval(conv, norm)
                block[1] = nn.Identity()
    return network

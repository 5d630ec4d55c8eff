"""When a few turned boxes do not make labels or predictions oriented."""

MANY_BOXES = 100
FEW_TURNED = 0.02


def are_slips(turned: int, boxes: int) -> bool:
    """Tell whether so few of many boxes are turned that the set is meant to be upright."""
    return boxes >= MANY_BOXES and turned < FEW_TURNED * boxes

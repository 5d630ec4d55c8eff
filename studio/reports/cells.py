"""A table's values as people read them."""

import math
from numbers import Integral, Real


def cell(value: object) -> str:
    """Format a value, with a dash for one that is missing."""
    if value is None or (isinstance(value, Real) and math.isnan(value)):
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Real):
        return f"{value:,}" if isinstance(value, Integral) else f"{value:z,.2f}"
    return str(value)

"""Numbers in sentences."""


def counted(count: int, noun: str) -> str:
    """`1 image`, `1,200 images`, `2 boxes`, `3 classes`."""
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith(("x", "s")) else "s")

"""Notes that account for the files which a reading leaves out."""

from collections.abc import Sequence

from studio.common.words import counted


def named(fact: str, noun: str, names: Sequence[str], shown: int = 1) -> list[str]:
    """Return a note that counts some files and names the first, or none if there are none."""
    examples = ", ".join(names[:shown])
    return [f"{fact}: {counted(len(names), noun)}, such as {examples}."] if names else []

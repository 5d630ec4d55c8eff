"""Breaking runs' long names into lines."""

import re
import textwrap

WORD_END = re.compile(r"(?<=[-_/ ])")


def name_lines(name: str, letters: int) -> list[str]:
    """Break a name after a space, hyphen, underscore or slash, or else within a word."""
    lines = [""]
    for word in WORD_END.split(name):
        if len((lines[-1] + word).rstrip()) <= letters:
            lines[-1] += word
        elif len(word.rstrip()) <= letters:
            lines.append(word)
        else:
            lines += textwrap.wrap(word, letters, drop_whitespace=False)
    return [line.strip() for line in lines if line.strip()]

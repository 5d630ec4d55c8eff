"""Messages that are written for the command line, in the page's words."""

import re

CLASS_NUMBERS = "“Class numbers” (Edit, beside the run in the Library)"
PAGE_WORDS = {
    r"\bwith --classes\b": f"under {CLASS_NUMBERS}",
    r"(?<= )--classes\b": CLASS_NUMBERS,
    r"--geometry oriented\b": "the oriented Geometry, in Evaluate's Settings,",
    r"\bwith --group-seeds, or as NAME=RUN": "under “Seed of”, in the Library",
    r"\bchoose one with --model\b": "choose one under Models",
    r"\bgive --steps\b": "give steps=1000 in Other settings",
    r"\buse --resume or a new folder\b": "resume it, or give the new run another name",
    r"\bwith `nadir train`": "on the Train screen",
    r", or with `nadir edits`": "",
    r", or set the edits aside with `nadir edits --use-files`": ", and their edits return",
    r"; use csv\b": "; choose CSV under “Download as”",
    r"\buse --runtime (\w+)": r"detect with it from a terminal, in the runtime “\1”",
}


def in_page_words(text: str) -> str:
    """Name the page's own controls in place of flags and commands."""
    for pattern, words in PAGE_WORDS.items():
        text = re.sub(pattern, words, text)
    return text

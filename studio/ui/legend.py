"""What the user has hidden by clicking a legend, as the page's address holds it."""

from collections.abc import Sequence

from studio.ui.choice import Choice


def hidden_classes(choice: Choice, classes: Sequence[str]) -> list[str]:
    marked = choice.options.get("hidden", "").split("\n")
    return [name for name in classes if f"label {name}" in marked]

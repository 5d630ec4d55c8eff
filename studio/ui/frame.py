"""The top of the page: the pickers, and moving between screens."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Lock
from typing import Any

import gradio as gr

from backends.common.errors import NadirError
from backends.registry import DEFAULT_PAIR
from studio.common.progress import Progress
from studio.explorer.session import EXPLORER
from studio.ui.choice import NO_MODEL, VIDEOS, Choice, dataset_named, dataset_names, side_names
from studio.ui.widgets import Widget, warn
from studio.ui.work import Updates, Work
from studio.workspace.datasets import SAMPLE
from studio.workspace.uploads import video_names

LISTED_IMAGES = 400
"""A picker stays quick with this many. Typing part of a name finds any other."""
REMEMBERED = ("dataset", "image", "a", "b", "screen")


@dataclass
class Visitor:
    """One browser tab. Gradio hands every handler this same object, so it is never out of date."""

    choice: Choice = field(default_factory=Choice)

    @cached_property
    def moving(self) -> Lock:
        """Made on first use, since Gradio deep-copies the first visitor for each tab."""
        return Lock()


@dataclass(frozen=True)
class Move:
    changes: dict[str, Any]
    selects_tab: bool


class Frame:
    def __init__(self, screens: Sequence[str]):
        self.visitor = gr.State(Visitor())
        self.memory = gr.BrowserState({}, storage_key="nadir-choice", secret="nadir")
        self.work = Work()
        picker: dict[str, Any] = {"allow_custom_value": True, "interactive": True, "min_width": 150}
        with gr.Row(elem_id="pickers", equal_height=True):
            gr.HTML(
                '<h1 class="brand">Nadir</h1>',
                js_on_load=None,
                scale=0,
                min_width=96,
                elem_id="brand",
            )
            self.dataset = gr.Dropdown([], label="Dataset", scale=4, **picker)
            self.image = gr.Dropdown([], label="Image", scale=5, **picker)
            self.previous = gr.Button("‹", scale=0, min_width=34, elem_id="previous")
            self.next = gr.Button("›", scale=0, min_width=34, elem_id="next")
            self.a = gr.Dropdown([], label="Model A", scale=4, elem_id="pick-a", **picker)
            self.b = gr.Dropdown([], label="Model B", scale=4, elem_id="pick-b", **picker)
        self.tabs = gr.Tabs(elem_id="screens")
        self.visits = {name: gr.State(0) for name in screens}
        self._tabs: dict[str, gr.Tab] = {}

    def screen(self, name: str) -> gr.Tab:
        """To be entered as a context, inside `tabs`."""
        self._tabs[name] = gr.Tab(name.capitalize(), id=name)
        return self._tabs[name]

    def shown(self, name: str) -> Any:
        """The event of a screen being opened, or of the choice changing while it is open."""
        return self.visits[name].change

    def act(
        self,
        triggers: Sequence[Any],
        handler: Callable[..., Updates],
        inputs: Sequence[Any] = (),
        outputs: Sequence[Any] = (),
        **options: Any,
    ) -> None:
        """`handler(progress, choice, *inputs)` is an action, whose result may include `go`."""

        def acted(progress: Progress, visitor: Visitor, *values: Any) -> Updates:
            updates = handler(progress, visitor.choice, *values)
            if move := updates.pop(self.visitor, None):
                with visitor.moving:
                    return self._moved(visitor, move) | updates
            return updates

        pickers = [self.dataset, self.image, self.a, self.b]
        moved = [self.memory, self.tabs, *pickers, *self.visits.values()]
        self.work.on(triggers, acted, [self.visitor, *inputs], [*moved, *outputs], **options)

    def fill(
        self,
        screen: Widget,
        triggers: Sequence[Any],
        handler: Callable[..., Updates],
        inputs: Sequence[Any] = (),
        outputs: Sequence[Any] = (),
    ) -> None:
        """`handler(progress, choice, *inputs)` gives what a screen shows."""

        def filled(progress: Progress, visitor: Visitor, *values: Any) -> Updates:
            return handler(progress, visitor.choice, *values)

        self.work.on(triggers, filled, [self.visitor, *inputs], outputs, screen)

    def opens(self, widget: Widget) -> None:
        """Let a widget open an image, at a box, in any screen."""

        def go(progress: Progress, choice: Choice, event: dict[str, Any]) -> Updates:
            place = {name: str(event[name]) for name in ("image", "screen") if name in event}
            return self.go(**place, focus=event.get("focus") or {})

        self.act([widget.component.open], go, repeatable=True)

    def go(self, **changes: Any) -> Updates:
        """Change the choice as it is once the action ends: the user may have moved on meanwhile."""
        return {self.visitor: Move(changes, selects_tab="screen" in changes)}

    def _moved(self, visitor: Visitor, move: Move) -> Updates:
        """Bring the pickers in line with the new choice, and refresh the open screen."""
        before = visitor.choice
        choice, images = _changed(before, move.changes)
        visitor.choice, pickers = choice, _offers(choice, images)
        for name, update in pickers.items():
            # Any other picker may hold a newer pick, which is still on its way here.
            if name in move.changes or getattr(choice, name) != getattr(before, name):
                update["value"] = getattr(choice, name)
        return {
            **{getattr(self, name): gr.update(**update) for name, update in pickers.items()},
            **({self.tabs: gr.Tabs(selected=choice.screen)} if move.selects_tab else {}),
            self.memory: {name: getattr(choice, name) for name in REMEMBERED},
            self.visits[choice.screen]: choice.visit,
        }

    def wire(self, page: gr.Blocks) -> None:
        self.act([page.load], self._arrive, [self.memory])
        for name in ("dataset", "image", "a", "b"):
            picker = getattr(self, name)
            self.act([picker.input], self._picked(name), [picker], repeatable=True)
        for button, step in ((self.previous, -1), (self.next, 1)):
            self.act([button.click], self._stepped(step), repeatable=True)
        for name, tab in self._tabs.items():
            self.act([tab.select], self._opened(name), repeatable=True)

    def _arrive(self, progress: Progress, choice: Choice, memory: dict[str, str] | None) -> Updates:
        models, (a, b) = side_names(), DEFAULT_PAIR
        valid = {"a": models, "b": [*models, NO_MODEL], "screen": list(self.visits)}
        kept = {
            k: v for k, v in (memory or {}).items() if k in REMEMBERED and v in valid.get(k, [v])
        }
        return self.go(**{"dataset": SAMPLE, "a": a, "b": b, "screen": "detect"} | kept)

    def _picked(self, name: str) -> Callable[..., Updates]:
        def pick(progress: Progress, choice: Choice, value: str) -> Updates:
            if value == getattr(choice, name):
                return {}
            return self.go(**{name: value or getattr(choice, name)})

        return pick

    def _stepped(self, step: int) -> Callable[..., Updates]:
        def move(progress: Progress, choice: Choice) -> Updates:
            images = _images_of(choice.dataset) or [""]
            return self.go(image=images[(_position(images, choice.image) + step) % len(images)])

        return move

    def _opened(self, name: str) -> Callable[..., Updates]:
        def open_screen(progress: Progress, choice: Choice) -> Updates:
            if choice.screen == "errors":
                with suppress(NadirError):
                    EXPLORER.pull(choice.open_dataset())
            move = Move({"screen": name}, selects_tab=False)
            return {} if choice.screen == name else {self.visitor: move}

        return open_screen


def _changed(before: Choice, changes: dict[str, Any]) -> tuple[Choice, list[str]]:
    """The nearest choice that exists, and the images of its dataset."""
    wanted = replace(before, **changes, visit=before.visit + 1)
    if (wanted.dataset, wanted.image) != (before.dataset, before.image):
        wanted = replace(wanted, focus=changes.get("focus", {}))
    dataset = wanted.dataset if wanted.dataset in dataset_names() else SAMPLE
    images = _images_of(dataset)
    image = images[_position(images, wanted.image)] if images else ""
    return replace(wanted, dataset=dataset, image=image), images


def _offers(choice: Choice, images: list[str]) -> dict[str, dict[str, Any]]:
    position, models = _position(images, choice.image), side_names()
    start = max(0, position - LISTED_IMAGES // 2)
    title = f"Image {position + 1:,} of {len(images):,}" if choice.dataset != VIDEOS else "Video"
    return {
        "dataset": {"choices": dataset_names()},
        "image": {"choices": images[start : start + LISTED_IMAGES], "label": title},
        "a": {"choices": models},
        "b": {"choices": [*models, NO_MODEL]},
    }


def _images_of(dataset: str) -> list[str]:
    try:
        return video_names() if dataset == VIDEOS else list(dataset_named(dataset).by_name)
    except NadirError as error:
        warn(str(error))
        return []


def _position(images: list[str], wanted: str) -> int:
    """Of the image of that name, or else of the first whose name holds the text."""
    if wanted in images:
        return images.index(wanted)
    return next((i for i, name in enumerate(images) if wanted.casefold() in name.casefold()), 0)

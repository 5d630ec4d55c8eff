"""The top of the page, and how a screen's handlers meet the choice in the page's address.

The server keeps nothing about a browser tab. Each event brings the address with it, and a handler
that changes the choice answers with the parameters for the browser to change.
"""

import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import gradio as gr

from backends.common.errors import NadirError
from studio.common.progress import Progress
from studio.explorer.session import EXPLORER
from studio.ui import pickers
from studio.ui.choice import Choice
from studio.ui.pictures import file_url
from studio.ui.widgets import Widget, note, warn
from studio.ui.work import Updates, Work
from studio.workspace.datasets import present_name

PICKERS = ("dataset", "a", "b")
FIRST_SCREEN = "detect"
WITH_ADDRESS = "(_, ...values) => [location.search, ...values]"
ROUTER = 'import("/nadir/assets/js/router.js")'


@dataclass(frozen=True)
class Move:
    changes: dict[str, Any]
    arrives: bool = False
    """The page has just been opened, so the address is corrected and no step is added to Back."""
    announces: bool = True
    """Say what was not found."""


class Correction:
    """Asks that the address follow whatever has been renamed since it was made."""


class Frame:
    def __init__(self, screens: Sequence[str]):
        self.screens = screens
        self.address = gr.Textbox(visible=False)
        events = ("arrive", "mirror", "offer", "wake", *(f"show_{name}" for name in screens))
        self.router = Widget("router", "router", events)
        self.saver = Widget("save", "saver")
        self.work = Work()
        picker: dict[str, Any] = {"allow_custom_value": True, "interactive": True}
        with gr.Row(elem_id="pickers"):
            gr.HTML('<h1 class="brand">Nadir</h1>', js_on_load=None, elem_id="brand")
            self.dataset = gr.Dropdown([], label="Dataset", **picker)
            self.a = gr.Dropdown([], label="Model A", elem_id="pick-a", **picker)
            self.b = gr.Dropdown([], label="Model B", elem_id="pick-b", **picker)
            self.drop = Widget("drop", "drop", ("dropped", "failed"))
        self.pickers = {name: getattr(self, name) for name in PICKERS}
        self.tabs = gr.Tabs(selected=FIRST_SCREEN, elem_id="screens")
        self.strip = Widget("strip", "strip", ("remove",))
        self._questions = 0

    def screen(self, name: str) -> gr.Tab:
        """Make a screen's tab, to be entered as a context inside `tabs`."""
        return gr.Tab(name.capitalize(), id=name)

    def shown(self, name: str) -> Any:
        """Return the event of a screen being opened, or of the choice changing while it is open."""
        return getattr(self.router.component, f"show_{name}")

    def act(
        self,
        triggers: Sequence[Any],
        handler: Callable[..., Updates],
        inputs: Sequence[Any] = (),
        outputs: Sequence[Any] = (),
        repeatable: bool = False,
    ) -> None:
        """Run `handler(progress, choice, *inputs)` as an action.

        Its result may include `go`, `save` and `offers`.
        """
        common = [self.router.component, self.saver.component, *self.pickers.values()]
        self.work.on(
            triggers,
            self._with_choice(handler),
            [self.address, *inputs],
            [*common, *outputs],
            js=WITH_ADDRESS,
            repeatable=repeatable,
        )

    def fill(
        self,
        screen: Widget,
        triggers: Sequence[Any],
        handler: Callable[..., Updates],
        inputs: Sequence[Any] = (),
        outputs: Sequence[Any] = (),
    ) -> None:
        """Let `handler(progress, choice, *inputs)` give what a screen shows."""
        filled = self._with_choice(handler)
        self.work.on(triggers, filled, [self.address, *inputs], outputs, screen, WITH_ADDRESS)

    def confirm(
        self,
        triggers: Sequence[Any],
        question: Callable[..., str],
        answer: str,
        handler: Callable[..., Updates],
        inputs: Sequence[Any] = (),
        outputs: Sequence[Any] = (),
    ) -> None:
        """Ask `question(choice, *inputs)` in a dialog, and `act` if the user clicks `answer`.

        The handler gets the choice that the question was about. Call this outside any accordion,
        since Gradio does not mount what is hidden.
        """
        self._questions += 1
        dialog = Widget("confirm", f"question-{self._questions}", ("confirmed",))

        def ask(progress: Progress, choice: Choice, *values: Any) -> Updates:
            text = question(choice, *values)
            return dialog.showing(
                question=text, answer=answer, address=choice.address, values=values, nonce=_nonce()
            )

        def confirmed(progress: Progress, choice: Choice, event: dict[str, Any]) -> Updates:
            return handler(progress, choice, *event["values"])

        self.act(triggers, ask, inputs, [dialog.component])
        self.act([dialog.component.confirmed], confirmed, outputs=outputs)

    def opens(self, widget: Widget) -> None:
        """Let a widget open an image, at a box, in any screen."""

        def go(progress: Progress, choice: Choice, event: dict[str, Any]) -> Updates:
            place = {name: str(event[name]) for name in ("screen",) if name in event}
            return self.go(
                **place,
                dataset=choice.dataset,
                image=str(event.get("image", choice.image)),
                focus=event.get("focus") or {},
                options=event.get("options") or {},
            )

        self.act([widget.component.open], go, repeatable=True)

    def go(self, **changes: Any) -> Updates:
        """Change these fields of the choice, and refresh the pickers and the open screen."""
        return {self.router.component: Move(changes)}

    def save(self, path: Path, notes: Sequence[str] = ()) -> Updates:
        """Make the browser save a file under its name, and show notes about it."""
        for text in notes:
            note(text)
        return self.saver.showing(url=file_url(path), nonce=_nonce())

    def offers(self, choice: Choice) -> Updates:
        """List the library in the pickers anew, without refreshing the screen."""
        listed = pickers.offers()
        return {picker: gr.update(**listed[name]) for name, picker in self.pickers.items()}

    def _with_choice(self, handler: Callable[..., Updates]) -> Callable[..., Updates]:
        def handled(progress: Progress, event: dict[str, Any], address: str, *values: Any) -> Any:
            current = Choice.from_address(address or "")
            # A widget names the choice that it is showing, which may be one step behind.
            choice = Choice.from_address(event["address"]) if "address" in event else current
            choice = replace(choice, dataset=present_name(choice.dataset))
            if "left" in event:
                _leave(Choice.from_address(event["left"]))
            data = [event] if "nadir" in event else []
            updates = handler(progress, choice, *values, *data)
            move = updates.pop(self.router.component, None)
            if isinstance(move, Correction):
                return updates | self._corrected(current)
            return updates | (self._moved(current, move) if move else {})

        return handled

    def _moved(self, before: Choice, move: Move) -> Updates:
        """Send only what changes, since the user may have moved on while the action ran."""
        try:
            choice, missing = pickers.changed(before, move.changes)
        except (NadirError, OSError):
            if not move.arrives:
                raise
            # The screens must still open, to say what is wrong with the workspace.
            choice, missing = replace(before, **move.changes), []
        for text in missing if move.announces else ():
            note(text)
        old = before.parameters
        new = choice.parameters
        names = {name for name in old | new if old.get(name) != new.get(name)}
        names |= new.keys() if move.arrives else move.changes.keys() & new.keys()
        if names & {"dataset", "image", "focus"}:
            names |= {"dataset", "image", "focus"}
        if move.arrives and before.screen in self.screens:
            names.discard("screen")
        changes = {name: new.get(name) for name in [*new, *old] if name in names}
        return self.router.showing(changes=changes, arrives=move.arrives, nonce=_nonce())

    def _corrected(self, choice: Choice) -> Updates:
        old = choice.parameters
        new = pickers.after_renames(choice).parameters
        renames = {name: [old[name], new[name]] for name in old if old[name] != new[name]}
        return self.router.showing(renames=renames, nonce=_nonce()) if renames else {}

    def wire(self) -> None:
        router = self.router.component
        self.act([router.arrive], self._arrive)
        self.act([router.offer], self._offer, repeatable=True)
        mirrored = [self.tabs, *self.pickers.values()]
        router.mirror(None, None, mirrored, js=f"async () => (await {ROUTER}).mirrored()")
        for name, picker in self.pickers.items():
            # A pick ends in one `blur`, where `input` would come twice.
            self.act([picker.blur], self._picked(name), [picker], repeatable=True)
        # See `answers.js`.
        router.wake(lambda: None, trigger_mode="multiple", api_visibility="private")

    def _arrive(self, progress: Progress, choice: Choice, event: dict[str, Any]) -> Updates:
        changes = {} if choice.screen in self.screens else {"screen": FIRST_SCREEN}
        move = Move(changes, arrives=True, announces=bool(event.get("linked")))
        return {self.router.component: move}

    def _offer(self, progress: Progress, choice: Choice) -> Updates:
        return self.offers(choice) | {self.router.component: Correction()}

    def _picked(self, name: str) -> Callable[..., Updates]:
        def pick(progress: Progress, choice: Choice, text: str | None) -> Updates:
            current = getattr(choice, name)
            if text == current:
                return {}
            try:
                entry = pickers.entry_for(name, text) if text else current
            except NadirError as error:
                warn(str(error))
                entry = current
            return {self.pickers[name]: current} if entry == current else self.go(**{name: entry})

        return pick


def _leave(left: Choice) -> None:
    """Take back what was edited in FiftyOne, before another screen reads the labels."""
    if left.screen == "errors":
        with suppress(NadirError):
            EXPLORER.pull(left.browse_dataset())


def _nonce() -> str:
    """Make a value differ from the last, since a widget hears only of changes."""
    return secrets.token_hex(4)

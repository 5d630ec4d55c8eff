"""Errors: the same results in the FiftyOne App."""

import secrets

from studio.common.progress import Progress
from studio.explorer.session import EXPLORER
from studio.ui.choice import Choice
from studio.ui.frame import Frame
from studio.ui.studies import long_wait, study_of
from studio.ui.widgets import Widget
from studio.ui.work import Updates


def build(frame: Frame) -> None:
    app = Widget("fiftyone", "fiftyone", ("start",))

    def show(progress: Progress, choice: Choice) -> Updates:
        if wait := long_wait(choice):
            return app.showing(message=wait, action="Detect and browse")
        return pushed(progress, choice)

    def pushed(progress: Progress, choice: Choice) -> Updates:
        shown = EXPLORER.show(choice.open_dataset(), lambda: study_of(choice, progress), progress)
        # Without the nonce, Gradio would not hand the same results to the script again.
        return app.showing(**shown._asdict(), nonce=secrets.token_hex(4))

    frame.fill(app, [frame.shown("errors")], show)
    frame.fill(app, [app.component.start], pushed)

"""What a screen with a viewer does for the video player's buttons."""

from typing import Any

from studio.common.progress import Progress
from studio.ui.choice import Choice
from studio.ui.frame import Frame
from studio.ui.widgets import Widget
from studio.ui.work import Updates
from studio.workspace.home import home
from studio.workspace.uploads import uploads_dataset

PLAYER_EVENTS = ("frame", "save_video")


def wire_player(frame: Frame, viewer: Widget) -> None:
    """Let the player save its files, and hand its frame to a screen as an uploaded image."""

    def open_frame(progress: Progress, choice: Choice, event: dict[str, Any]) -> Updates:
        from studio.annotation.frames import frame_at

        if not choice.video:
            return {}
        path = frame_at(choice.video, float(event["seconds"]), home() / "uploads")
        return frame.go(dataset=uploads_dataset(), image=path.name, screen=event["screen"])

    def save(progress: Progress, choice: Choice, event: dict[str, Any]) -> Updates:
        from studio.ui.videos import video_download

        return frame.save(video_download(choice, event["side"], event["kind"], progress))

    frame.act([viewer.component.frame], open_frame)
    frame.act([viewer.component.save_video], save)

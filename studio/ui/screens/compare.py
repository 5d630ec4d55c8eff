"""Compare: both models on one image or video, against the labels if there are any."""

from studio.common.progress import Progress
from studio.ui.choice import Choice
from studio.ui.frame import Frame
from studio.ui.player import PLAYER_EVENTS, wire_player
from studio.ui.widgets import Widget
from studio.ui.work import Updates


def build(frame: Frame) -> None:
    viewer = Widget("compare_viewer", "compare-viewer", (*PLAYER_EVENTS, "open"))

    def show(progress: Progress, choice: Choice) -> Updates:
        from studio.ui.scenes import detect_next, image_scene
        from studio.ui.videos import video_scene

        if choice.video:
            return viewer.showing(**video_scene(choice, choice.runs, progress))
        scene = image_scene(choice, choice.runs, progress, judged=True)
        detect_next(choice, choice.runs)
        return viewer.showing(**scene, opens="explain")

    frame.fill(viewer, [frame.shown("compare")], show)
    frame.opens(viewer)
    wire_player(frame, viewer)

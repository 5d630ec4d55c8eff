"""The named selections that become FiftyOne's saved views and the Evaluate screen's shortcuts."""

from studio.evaluation.slices import OCCLUSIONS, SCALES
from studio.evaluation.study import NOT_FOUND as NOT_FOUND
from studio.evaluation.study import Selection, Study


def saved_views(study: Study) -> list[Selection]:
    views = []
    if len(study.models) == 2:
        views += [
            Selection("Fixed by B", "objects", {"change": ["fixed"]}),
            Selection("Broken by B", "objects", {"change": ["broken"]}),
            Selection("Suspected label errors", "b", {"suspect": [True]}),
        ]
    for side, result in study.sides.items():
        model = side.upper()
        views.append(Selection(f"{model}: missed", "objects", {side: ["missed"]}))
        for kind in result.false_kinds:
            views.append(Selection(f"{model}: {kind} errors", side, {"kind": [kind]}))
        if len(study.models) == 2:
            views.append(Selection(f"{model}: false alarms of its own", side, {"alone": [True]}))
    views += [Selection(f"Scale: {scale}", "objects", {"scale": [scale]}) for scale in SCALES]
    title = study.occlusion_title.capitalize()
    views += [
        Selection(f"{title}: {each}", "objects", {"occlusion": [each]}) for each in OCCLUSIONS
    ]
    return [*views, Selection("Truncated", "objects", {"truncated": [True]})]


def opening_view(study: Study) -> str:
    """Give the title of the newer run's first view of errors that is not empty, or ""."""
    own = f"{list(study.sides)[-1].upper()}: "
    views = (view for view in saved_views(study) if view.title.startswith(own))
    return next((view.title for view in views if len(study.select(view))), "")

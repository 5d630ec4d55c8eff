"""Colours that mean the same in the viewer, the plots and the files."""

CLASS_COLOURS = [
    "#ff4d6d", "#ff9f1c", "#ffe74c", "#2ee6a6", "#38bdf8",
    "#c084fc", "#f9a8d4", "#a3e635", "#6b8cff", "#22f0f0",
]  # fmt: skip
"""Bright, to stand out from asphalt and trees."""
CHART_COLOURS = [
    "#e11d48", "#ea8a0c", "#c9a400", "#10b981", "#0ea5e9",
    "#a855f7", "#ec6fb0", "#65a30d", "#4f6bed", "#0891b2",
]  # fmt: skip
"""The same hues, dark enough for a white page."""
SIDE_COLOURS = {"a": "#f59e0b", "b": "#3b82f6"}

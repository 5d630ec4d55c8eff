"""Colours that mean the same in the viewer, the plots and the files."""

CLASS_COLOURS = [
    "#e73585",
    "#e79d25",
    "#c6ffb0",
    "#0aebff",
    "#ffff1b",
    "#c06ddf",
    "#ecbfbc",
    "#3aca5f",
    "#bc5e52",
    "#6565ff",
]
"""Bright against asphalt and trees, and apart for each kind of colour blindness.

Farthest apart are the fourth, fifth and last: VisDrone's car, van and motor.
"""
CHART_COLOURS = [
    "#d6246f",
    "#e08a0c",
    "#84b86a",
    "#06b6d4",
    "#c9b400",
    "#a855f7",
    "#d4908b",
    "#15803d",
    "#9a4034",
    "#4f46e5",
]
"""The same hues, dark enough for a white page."""
SIDE_COLOURS = {"a": "#f59e0b", "b": "#3b82f6"}

"""Whole jobs, which the page, the commands and `import studio` all call."""

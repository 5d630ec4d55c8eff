"""Rendered street scenes with exact labels: the bundled sample, which holds nobody's photo."""

"""Labelling aids that need no training: boxes like a few examples, and a box for a click."""

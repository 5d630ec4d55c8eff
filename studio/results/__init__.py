"""Predictions as files: ours going out and other tools' coming in, a file for each format."""

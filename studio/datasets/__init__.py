"""Labelled images: one dataset type, and a file for each format that it is read from."""

"""Heatmaps of what a model's detections rest on."""

"""Ways to run a model, each a `Detector`."""

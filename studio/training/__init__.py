"""Training: what a run is, the inputs that it draws, and the loop. Its imports stay lean."""

"""Images with their labels and predictions, whatever format they came in."""

"""Label and prediction files, with a module for each format."""

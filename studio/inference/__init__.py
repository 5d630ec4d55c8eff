"""Running a detector on pictures of any size."""

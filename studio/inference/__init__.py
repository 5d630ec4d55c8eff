"""Running a detector on pictures and video, and seeing why it decided as it did."""

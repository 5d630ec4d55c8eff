"""Following objects through a video."""

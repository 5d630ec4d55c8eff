"""Images, rasters and video. Orientation, depth and colour order are settled here."""

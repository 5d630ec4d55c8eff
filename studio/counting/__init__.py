"""Counts of objects on the ground: by area, and once where images overlap."""

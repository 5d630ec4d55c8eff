"""The files that are the record of a user's work, and the caches beside them."""

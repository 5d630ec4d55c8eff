"""FiftyOne, as a view of the workspace. No other package imports it."""

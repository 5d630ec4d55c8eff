"""Each screen has a `build(frame)` that lays it out and wires it."""

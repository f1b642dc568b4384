"""The built-in migration runner: Headwater puts the files in order, and the engine's own client runs them."""

"""The built-in migration runner: we put the files in order, and the engine's own client runs them."""

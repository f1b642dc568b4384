"""The events that a Python project emits, with mypy as the type checker. The project is never run."""

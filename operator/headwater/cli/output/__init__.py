"""Formats the API's answers as text for a terminal, and as Markdown."""

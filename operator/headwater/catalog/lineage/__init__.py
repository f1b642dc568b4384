"""Walks along edges, for assets and for columns."""

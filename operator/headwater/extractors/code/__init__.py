"""Extractors that analyse source code."""

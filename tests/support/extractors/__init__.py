"""Inputs and helpers for the extractors' tests."""

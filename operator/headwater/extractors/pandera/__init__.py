"""Reads a Pandera schema as what a program expects of one asset."""

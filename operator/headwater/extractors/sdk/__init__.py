"""What extractors are built from."""

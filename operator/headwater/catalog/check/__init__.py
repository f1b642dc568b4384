"""What a new declaration would break, and for whom."""

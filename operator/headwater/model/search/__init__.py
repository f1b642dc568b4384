"""Search: tokens for the index, queries, and typo suggestions."""

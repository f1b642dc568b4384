"""What the catalog knows and how statements are merged. Pure: no I/O, and nothing else of Headwater."""

"""Schema compatibility: what a new version of an asset breaks, by the rules of its format."""

"""The sync API, which is compatible with Sifflet's declarative API. docs/sync.md describes it."""

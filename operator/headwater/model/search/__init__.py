"""How text is split into words, and how a query is read."""

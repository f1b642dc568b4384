"""How the statements of several declarers become one entry."""

"""What the catalog holds, and the rules that merge and compare it. It does no I/O, and imports no other layer."""

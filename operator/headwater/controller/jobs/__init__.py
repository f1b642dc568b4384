"""Jobs, in which everything that touches migrations runs: in the object's own namespace, never in the operator."""

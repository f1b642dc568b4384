"""Jobs, in which migrations and scans run: in the object's own namespace, never in the operator."""

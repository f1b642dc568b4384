"""A real Kubernetes cluster on one machine."""

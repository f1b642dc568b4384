"""Each extractor turns some input into a Declaration, and knows nothing of Kubernetes, the API or the store."""

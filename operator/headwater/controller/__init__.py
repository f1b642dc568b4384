"""The operator: watches fill a cache and a queue, and workers reconcile each key from the current state."""

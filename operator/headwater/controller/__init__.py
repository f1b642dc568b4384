"""The operator: watches fill a cache and a work queue, and workers reconcile each object from its current state."""

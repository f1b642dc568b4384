"""One reconciler for each kind. `base` calls it with a valid spec that is not suspended and whose Workspace exists."""

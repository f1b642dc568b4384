"""One reconciler for each kind. Each is given a valid spec whose workspace exists."""

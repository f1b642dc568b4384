"""What runs in the job's own process."""

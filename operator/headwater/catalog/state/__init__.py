"""What is stored beside the catalog's content: Jobs, runs, epochs and tokens."""

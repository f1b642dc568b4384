"""Runs the GitHub action and the GitLab template without either host."""

"""Lets a real PostgreSQL judge the check: drops each column in turn, and compares what fails with the verdict."""

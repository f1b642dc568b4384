"""What is particular to one migration tool."""

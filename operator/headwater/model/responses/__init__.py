"""What the API's questions answer with."""

"""What both a route and a command with a database URL do. Nothing here imports FastAPI, which is slow to load."""

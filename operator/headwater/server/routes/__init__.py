"""The routes under /api/v1. A function's name is its operation id, and its docstring goes into openapi.json."""

"""The web pages. They are rendered on the server, and only read the catalog."""

"""Real database, streaming and storage servers, on loopback."""

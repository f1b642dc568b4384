"""The HTTP API. The command line calls it too, over the network or in its own process."""

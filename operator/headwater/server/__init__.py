"""The HTTP API and the web pages. The command line calls the API over the network, or in its own process."""

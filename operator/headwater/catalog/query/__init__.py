"""Questions about assets, access and the catalog as a whole."""

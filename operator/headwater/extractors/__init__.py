"""One folder for each extractor, which turns an input into a declaration. `sdk` is what they are built from."""

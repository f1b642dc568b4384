"""The API's responses, which are also the JSON that commands print."""

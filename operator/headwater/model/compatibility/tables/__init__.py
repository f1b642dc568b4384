"""The rules that compare two versions of a table or a view."""

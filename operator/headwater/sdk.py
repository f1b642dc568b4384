"""The names that an extractor in another package is built from. They keep working in every later release."""

__all__ = [
    *("ExtractorSpec", "Options", "ScanOptions", "AssetUri", "Files", "Names", "WebAddress"),
    *("FromSource", "Metavar", "OnlyIn", "Positional", "HTTP_CREDENTIALS", "CredentialSet", "Credentials"),
    *("Plan", "Context", "Extraction", "NameFilter", "file_error", "find_files", "read_json", "read_text"),
    *("Declaration", "Asset", "Schema", "Column", "Edge", "ColumnMapping", "Unseen"),
]

"""The names that an extractor in another package is built from. They keep working in every later release."""

from headwater.extractors.sdk.credentials import HTTP_CREDENTIALS, Credentials, CredentialSet
from headwater.extractors.sdk.environment import UserCodeOptions
from headwater.extractors.sdk.fields import AssetUri, Files, Names, ScanOptions, TlsOptions, WebAddress
from headwater.extractors.sdk.files import file_error, find_files, read_json, read_text
from headwater.extractors.sdk.http import HttpClient
from headwater.extractors.sdk.naming import NameFilter
from headwater.extractors.sdk.options import FromSource, Metavar, OnlyIn, Options, Positional
from headwater.extractors.sdk.plan import Context, Extraction, Plan, Remark
from headwater.extractors.sdk.spec import ExtractorSpec
from headwater.model.declaration import Asset, ColumnMapping, Declaration, Edge
from headwater.model.scans import Unseen
from headwater.model.schema import Column, Schema

__all__ = [
    "HTTP_CREDENTIALS",
    "Asset",
    "AssetUri",
    "Column",
    "ColumnMapping",
    "Context",
    "CredentialSet",
    "Credentials",
    "Declaration",
    "Edge",
    "Extraction",
    "ExtractorSpec",
    "Files",
    "FromSource",
    "HttpClient",
    "Metavar",
    "NameFilter",
    "Names",
    "OnlyIn",
    "Options",
    "Plan",
    "Positional",
    "Remark",
    "ScanOptions",
    "Schema",
    "TlsOptions",
    "Unseen",
    "UserCodeOptions",
    "WebAddress",
    "file_error",
    "find_files",
    "read_json",
    "read_text",
]

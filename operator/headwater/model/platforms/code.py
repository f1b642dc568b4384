"""Schema formats and source code."""

from headwater.model.platforms.base import Icon, Platform

AVRO = Platform("avro", Icon("braces", "#2a6fc9"), is_schema_format=True)
JSON_SCHEMA = Platform("json-schema", Icon("braces", "#6b6fd1"), is_schema_format=True)
PROTOBUF = Platform("protobuf", Icon("braces", "#3f8f6a"), is_schema_format=True)
OPENAPI = Platform("openapi", Icon("braces", "#5a9430"))

CODE = Platform("code", Icon("code", "#5f6b85"))
GIT = Platform("git", Icon("code", "#d9532f"))
GITHUB = Platform("github", Icon("code", "#545c70"))
PYTHON = Platform("python", Icon("code", "#3973a8"))

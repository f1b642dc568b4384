"""The query parameters that several pages share."""

from typing import Annotated

from fastapi import Request
from pydantic import Field
from sqlalchemy import Connection

from headwater.catalog.aliases import current_name
from headwater.model.uri import Uri, parse_prefix
from headwater.server.pages.errors import MovedError
from headwater.server.pages.urls import current_url

FieldText = Annotated[str, Field(max_length=1024, pattern=r"^[^\x00-\x1f\x7f]*$")]
"""It may be empty, since a form sends its empty fields too."""
PageNumber = Annotated[int, Field(ge=1, le=100_000)]


def resolve_uri(request: Request, connection: Connection, written: str) -> Uri:
    """Parses a URI. An alias or a previous URI redirects to the same view under the current name."""
    uri = current_name(connection, written)
    if uri != parse_prefix(written):
        raise MovedError(current_url(request, uri=str(uri)))
    return uri

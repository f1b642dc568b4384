"""Hands each object to kopf in an envelope: its name and version, and its JSON as one string.

kopf parses all that it lists and watches with Python's recursive parser, so one deeply nested object would end the
watch of its kind. And the handlers need only a few of an object's fields.
"""

from collections.abc import AsyncIterator, Callable

import aiohttp
import msgspec

from headwater.kube import CONFIG_MAPS, ONLY_METADATA, ONLY_METADATA_LIST, Object
from headwater.kube.decoding import decode
from headwater.kube.paging import Page, replace_body
from headwater.resources import API_VERSION


class _Metadata(msgspec.Struct, rename="camel"):
    resource_version: str
    uid: str = ""
    namespace: str = ""
    name: str = ""


class _Identity(msgspec.Struct):
    metadata: _Metadata


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


async def put_in_envelopes(
    is_echo: Callable[[bytes], bool], request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """The aiohttp middleware of kopf's session. Of the operator's own changes, kopf gets only the version."""
    is_watch, is_list = "watch" in request.url.query, "limit" in request.url.query
    if request.url.name == CONFIG_MAPS.plural:
        request.headers["Accept"] = ONLY_METADATA if is_watch else ONLY_METADATA_LIST
    response = await send(request)
    if response.ok and is_watch:
        replace_body(response, _events(response.content, is_echo if API_VERSION in request.url.path else None))
    elif response.ok and is_list:
        page = decode(await response.content.read(), Page)
        items = list(map(_envelope, page.items or ()))
        replace_body(response, msgspec.json.encode({"metadata": page.metadata, "items": items}))
    return response


def take_contents(envelope: Object) -> bytes:
    """The object's JSON. It is taken out, since only the garbage collector frees what kopf has touched."""
    return str(envelope.pop("json")).encode()


def _envelope(body: msgspec.Raw) -> Object:
    return {"metadata": decode(body, _Identity).metadata, "json": str(body, "utf-8", "replace")}


async def _events(stream: aiohttp.StreamReader, is_echo: Callable[[bytes], bool] | None) -> AsyncIterator[bytes]:
    unfinished = bytearray()
    async for chunk in stream.iter_any():
        unfinished += chunk
        if b"\n" in chunk:
            *lines, unfinished = unfinished.split(b"\n")
            for line in filter(None, lines):
                yield msgspec.json.encode(_for_kopf(decode(bytes(line), _Event), is_echo)) + b"\n"


def _for_kopf(event: _Event, is_echo: Callable[[bytes], bool] | None) -> object:
    if event.type == "ERROR":
        return event
    if event.type == "MODIFIED" and is_echo and is_echo(bytes(event.object)):
        return {"type": "BOOKMARK", "object": decode(event.object, _Identity)}
    return {"type": event.type, "object": _envelope(event.object)}

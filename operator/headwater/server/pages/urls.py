"""Builds the addresses that pages link to. All state of a view is in its query, so that any view can be shared.

Finds the manifests behind an entry.
"""

import re
from urllib.parse import quote, urlencode

from fastapi import Request
from sqlalchemy import Connection

from headwater.catalog.db.sql import load_rows
from headwater.catalog.db.tables import declarers, workspaces
from headwater.model.entries import Provenance, WorkspaceEntry

_LINKABLE = re.compile(r"(https?://|mailto:)[^\x00-\x20\x7f]+", re.IGNORECASE)
_WEB_REMOTE = re.compile(r"(?P<scheme>https?)://(?:[^/]*@)?(?P<host>[^/]+)/(?P<path>.+)")
_SSH_REMOTES = (
    re.compile(r"(?:git\+)?(?:ssh|git)://(?:[^/]*@)?(?P<host>[^/:]+)(?::\d+)?/(?P<path>.+)"),
    re.compile(r"(?:[^/]*@)?(?P<host>[^/:]+\.[^/:]+|(?<=@)[^/:]+):(?!//)/?(?P<path>.+)"),
)


def address(path: str, /, **query: object) -> str:
    """A list repeats its name, and what is empty is left out."""
    pairs = [
        (name, "true" if each is True else str(each))
        for name, value in query.items()
        for each in (value if isinstance(value, list) else [value])
        if each
    ]
    return f"{path}?{urlencode(pairs, safe=':/')}" if pairs else path


def here(request: Request, /, **changes: object) -> str:
    """This view, with some of its query changed."""
    query = {name: request.query_params.getlist(name) for name in request.query_params}
    return address(quote(request.url.path), **query | changes)


def is_linkable(url: str) -> bool:
    return _LINKABLE.fullmatch(url) is not None


def repository_url(repository: str) -> str | None:
    """Where a browser finds a Git remote."""
    remote = repository.strip().removesuffix("/").removesuffix(".git")
    if found := _WEB_REMOTE.fullmatch(remote):
        url = f"{found['scheme']}://{found['host']}/{found['path']}"
    elif found := next(filter(None, (pattern.fullmatch(remote) for pattern in _SSH_REMOTES)), None):
        url = f"https://{found['host']}/{found['path']}"
    else:
        return None
    return url if is_linkable(url) else None


def file_url(repository: str, file: str) -> str | None:
    base = repository_url(repository)
    path = quote(file.removeprefix("./").lstrip("/"))
    if base is None:
        return None
    return base.replace("{file}", path) if "{file}" in base else f"{base}/blob/HEAD/{path}"


def git_links(connection: Connection, entry: Provenance) -> dict[str, str]:
    """By declarer, for those whose file and repository are known."""
    rows = load_rows(connection, declarers, [each.name for each in entry.declarers if each.standing != "orphaned"])
    homes = load_rows(connection, workspaces, {row["workspace"] for row in rows.values()})
    repositories = {name: WorkspaceEntry.model_validate_json(row["document"]).repository for name, row in homes.items()}
    return {
        key: url
        for key, row in rows.items()
        if row["file"]
        and (repository := repositories.get(row["workspace"]))
        and (url := file_url(repository, row["file"]))
    }


def edit_link(entry: Provenance, links: dict[str, str]) -> str | None:
    """The manifest that speaks for it, or with none, what registered it in its home. Never another team's."""
    at_home = [each.name for each in entry.declarers if each.workspace == entry.workspace and each.standing == "active"]
    claiming = [key for key in at_home if key.partition("/")[2] == entry.claimant]  # A key begins with its cluster.
    return next(filter(None, map(links.get, claiming or at_home)), None)

"""Links from a catalog entry to the manifests that declare it."""

import re
from urllib.parse import quote

from sqlalchemy import Connection

from headwater.catalog.db.sql import load_rows
from headwater.catalog.db.tables import declarers, workspaces
from headwater.model.entries import Provenance, WorkspaceEntry
from headwater.server.pages.urls import is_linkable

_WEB_REMOTE = re.compile(r"(?P<scheme>https?)://(?:[^/]*@)?(?P<host>[^/]+)/(?P<path>.+)")
_SSH_REMOTES = (
    re.compile(r"(?:git\+)?(?:ssh|git)://(?:[^/]*@)?(?P<host>[^/:]+)(?::\d+)?/(?P<path>.+)"),
    re.compile(r"(?:[^/]*@)?(?P<host>[^/:]+\.[^/:]+|(?<=@)[^/:]+):(?!//)/?(?P<path>.+)"),
)


def git_links(connection: Connection, entry: Provenance) -> dict[str, str]:
    """The URL of each declarer's manifest, where its file and repository are known."""
    keys = [declarer.name for declarer in entry.declarers if declarer.standing != "orphaned"]
    rows = load_rows(connection, declarers, keys)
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
    """The claimant's manifest, or else what registered the entry in its home. Never another team's manifest."""
    at_home = [
        declarer.name
        for declarer in entry.declarers
        if declarer.workspace == entry.workspace and declarer.standing == "active"
    ]
    claiming = [key for key in at_home if key.partition("/")[2] == entry.claimant]  # A key begins with its cluster.
    return next(filter(None, map(links.get, claiming or at_home)), None)


def file_url(repository: str, file: str) -> str | None:
    base = repository_url(repository)
    path = quote(file.removeprefix("./").lstrip("/"))
    if base is None:
        return None
    return base.replace("{file}", path) if "{file}" in base else f"{base}/blob/HEAD/{path}"


def repository_url(repository: str) -> str | None:
    """The web page of a Git remote."""
    remote = repository.strip().removesuffix("/").removesuffix(".git")
    if match := _WEB_REMOTE.fullmatch(remote):
        url = f"{match['scheme']}://{match['host']}/{match['path']}"
    elif match := next(filter(None, (pattern.fullmatch(remote) for pattern in _SSH_REMOTES)), None):
        url = f"https://{match['host']}/{match['path']}"
    else:
        return None
    return url if is_linkable(url) else None

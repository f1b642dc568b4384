"""`headwater.Client`. It runs what the commands run, and returns what they print as JSON."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, Self, overload

from headwater import api, client, ingest
from headwater.config import CATALOG_VARIABLE, TOKEN_VARIABLE, catalog_url, from_options
from headwater.ingest import Extractor
from headwater.model.responses.assets import AssetDetail, Graph
from headwater.model.responses.check import CheckReport
from headwater.model.responses.lineage import ColumnLineage, ImpactReport
from headwater.model.responses.search import Filters, SearchPage, SearchType


class RegisterReport(api.Report):
    notes: list[str] = []
    """What was passed over or could not be traced."""


class Client:
    """`catalog` and `token` default to HEADWATER_CATALOG and HEADWATER_TOKEN. Close it, or use it in `with`."""

    def __init__(self, catalog: str | None = None, *, token: str | None = None) -> None:
        url = catalog_url(catalog or os.environ.get(CATALOG_VARIABLE), token)
        self._client = client.ApiClient(url, token or os.environ.get(TOKEN_VARIABLE))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._client.close()

    def register(
        self,
        extractor: Extractor,
        *,
        workspace: str = "default",
        name: str | None = None,
        dry_run: bool = False,
        force: bool = False,
    ) -> RegisterReport:
        """Runs the extractor and stores what it finds, in place of what was registered from the same input.

        Without `force`, here or among the extractor's options, it is refused if it would lose over half of that.
        """
        extractor = replace(extractor, force=force or extractor.force)
        notes: list[str] = []
        target = ingest.find_target(extractor, workspace, name)
        report = ingest.register(self._client, extractor, target, dry_run=dry_run, on_notes=notes.extend)
        return RegisterReport(**dict(report) | {"notes": notes})

    def check(
        self,
        extractor: Extractor,
        *,
        workspace: str = "default",
        name: str | None = None,
        fail_on: Literal["breaking", "consumed", "never"] = "breaking",
        allow: str | Sequence[str] = (),
    ) -> CheckReport:
        """Says what registering would break, and for whom. It writes nothing, and a failed check raises nothing."""
        target = ingest.find_target(extractor, workspace, name)
        allowed = [allow] if isinstance(allow, str) else allow
        return ingest.check(self._client, extractor, target, fail_on=fail_on, allow=allowed)

    def show(self, uri: str) -> AssetDetail:
        return self._client.show(uri)

    def search(
        self,
        text: str = "",
        *,
        type: SearchType | None = None,
        workspace: str | None = None,
        tag: str | None = None,
        owner: str | None = None,
        under: str | None = None,
        technology: str | None = None,
        limit: int = 20,
        offset: int = 0,
    ) -> SearchPage:
        """The best matches first. The page's `next` is the offset of the next one."""
        filters = from_options(
            Filters, type=type, workspace=workspace, tag=tag, owner=owner, under=under, technology=technology
        )
        return self._client.search(text, filters, limit=limit, offset=offset)

    @overload
    def lineage(
        self,
        uri: str,
        *,
        column: None = None,
        upstream: bool = False,
        downstream: bool = False,
        depth: int | None = None,
    ) -> Graph: ...

    @overload
    def lineage(
        self, uri: str, *, column: str, upstream: bool = False, downstream: bool = False, depth: int | None = None
    ) -> ColumnLineage: ...

    def lineage(
        self,
        uri: str,
        *,
        column: str | None = None,
        upstream: bool = False,
        downstream: bool = False,
        depth: int | None = None,
    ) -> Graph:
        """Where an asset or a column comes from and where it goes. With neither direction, both."""
        if column is None:
            return self._client.lineage(uri, upstream=upstream, downstream=downstream, depth=depth)
        return self._client.column_lineage(uri, column, upstream=upstream, downstream=downstream, depth=depth)

    def impact(self, uri: str, *, column: str | None = None, depth: int | None = None) -> ImpactReport:
        """What depends on an asset or a column, and whom to tell before changing it."""
        return self._client.impact(uri, column, depth=depth)

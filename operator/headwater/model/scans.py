"""What a scan may do to what it found before. docs/discovery.md states the rules."""

from collections.abc import Callable, Collection, Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator

from headwater.model.base import Record, digest
from headwater.model.declaration import Asset, Declaration
from headwater.model.schema import Schema
from headwater.model.uri import Uri, normalise_uri, parse_uri

KnownSchemas = Mapping[str, Schema | None]
SchemaLookup = Callable[[str], KnownSchemas]
"""The assets that the catalog has under a prefix, by the names that they would have under that one."""

Part = Literal["asset", "schema", "definition", "properties", "grants"]

_FIELDS: dict[Part, tuple[str, ...]] = {
    "schema": ("schema_",),
    "definition": ("definition",),
    "grants": ("grants", "security"),
}

OPENLINEAGE = "OpenLineage"
"""The kind of the declarer of a job, or of a dataset that has events of its own."""


class Unseen(Record):
    """Something that a scan was not allowed to read, or could not."""

    uri: Annotated[str, AfterValidator(normalise_uri)]
    part: Part = "asset"
    """`asset` keeps those that were not found. Any other keeps that part of those that were."""
    below: bool = False
    """It holds for everything under the URI too."""


class ShrinkGuard(Record):
    """A scan that is held back."""

    found: int
    before: int

    def __str__(self) -> str:
        return f"The scan found only {self.found} of the {self.before} assets that it had before, so nothing was stored"


class _UnreadableSet:
    def __init__(self, unseen: Collection[Unseen]) -> None:
        self._unseen = {(gap.uri, gap.part, gap.below) for gap in unseen}

    def hides(self, uri: str, part: Part) -> bool:
        prefixes = parse_uri(uri).prefixes() if self._unseen else [uri]
        return (prefixes[0], part, False) in self._unseen or any((at, part, True) in self._unseen for at in prefixes)


def keep_unseen(before: Declaration, found: Declaration, unseen: Collection[Unseen]) -> Declaration:
    """What a scan found, with what it could not read filled in from the scan before."""
    unreadable = _UnreadableSet(unseen)
    earlier = {normalise_uri(asset.uri): asset for asset in before.assets}
    now = {normalise_uri(asset.uri): asset for asset in found.assets}
    kept = {uri: asset for uri, asset in earlier.items() if uri not in now and unreadable.hides(uri, "asset")}
    readers = {edge.to for edge in before.edges if edge.from_ in kept} - now.keys()
    kept |= {uri: earlier[uri] for uri in sorted(readers) if uri in earlier and earlier[uri].type == "Pipeline"}

    def completed(uri: str, asset: Asset) -> Asset:
        fields = [field for part, names in _FIELDS.items() if unreadable.hides(uri, part) for field in names]
        more = {"properties": earlier[uri].properties | asset.properties} if unreadable.hides(uri, "properties") else {}
        return asset.model_copy(update={field: getattr(earlier[uri], field) for field in fields} | more)

    # A view's edges come from its definition.
    same_inputs = kept.keys() | {uri for uri in now.keys() & earlier.keys() if unreadable.hides(uri, "definition")}
    edges = [edge for edge in found.edges if edge.to not in same_inputs]
    edges += (edge for edge in before.edges if edge.to in same_inputs or edge.from_ in kept)
    roles = {role_set.uri: role_set for role_set in found.role_sets}
    for role_set in before.role_sets:
        if unreadable.hides(role_set.uri, "grants") or (
            role_set.uri not in roles and unreadable.hides(role_set.uri, "asset")
        ):
            roles[role_set.uri] = role_set
    assets = [completed(uri, asset) if uri in earlier else asset for uri, asset in now.items()]
    return Declaration(assets=[*assets, *kept.values()], edges=edges, role_sets=list(roles.values()))


def digest_of_schemas(known: KnownSchemas) -> str:
    """A digest of the URIs and column names, which are all that lineage is made from."""
    parts = []
    for uri, schema in sorted(known.items()):
        parts += [uri, *(column.name for column in (schema.columns if schema else ()))]
    return digest(parts)


class Selection(Record):
    production: Annotated[str, AfterValidator(normalise_uri)]
    """The database whose name the tables get."""
    schemas: list[str] = []
    """Exact names in production. Without any, all."""
    tables: list[str] = []
    """Exact names, bare or as schema.table (in MySQL, database.table). Without any, all."""
    include: list[str] = []
    """Patterns with * and ?, for such names. Without any, all."""
    exclude: list[str] = []

    def __str__(self) -> str:
        """What was read. It names the registration, so reading other tables does not retract these.

        Patterns are not part of it: a table that is excluded later must leave the catalog.
        """
        filters = {"schema": self.schemas, "table": self.tables}
        query = "&".join(f"{name}={','.join(values)}" for name, values in filters.items() if values)
        return f"{self.production}?{query}" if query else self.production

    @property
    def database(self) -> Uri:
        return parse_uri(self.production)

    def covers(self, table: Uri) -> bool:
        """Whether a table is selected.

        >>> selection = Selection(production="postgres://db/shop", exclude=["tmp_*"])
        >>> [selection.covers(selection.database.child("public", name)) for name in ("orders", "tmp_1")]
        [True, False]
        """
        if self.production not in table.prefixes()[1:]:
            return False
        database, *schema, name = table.parts
        names = {name, f"{schema[0] if schema else database}.{name}"}

        def matches(patterns: list[str]) -> bool:
            return any(fnmatchcase(spelling, pattern) for spelling in names for pattern in self.as_in_uris(patterns))

        return (
            (not self.schemas or not set(schema).isdisjoint(self.as_in_uris(self.schemas)))
            and (not self.tables or not names.isdisjoint(self.as_in_uris(self.tables)))
            and (not self.include or matches(self.include))
            and not matches(self.exclude)
        )

    def as_in_uris(self, names: list[str]) -> list[str]:
        """The names as URIs spell them: in lower case where the engine ignores case."""
        engine = self.database.engine
        return [name.lower() for name in names] if engine and engine.case == "ignored" else names


class JobRun(NamedTuple):
    """Times are the events' own, in microseconds since 1970."""

    id: str
    """Empty for what job and dataset events say, which belongs to no run."""
    first_at: int
    last_at: int
    completed_at: int | None
    failed: bool
    facts: str | None
    """JSON, which is parsed only for the runs that count. None if it was not loaded, as the run cannot."""

"""Which schemas and tables of a production database are meant."""

from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import AfterValidator

from headwater.model.base import Record
from headwater.model.uri import Uri, normalise_uri, parse_uri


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

        Patterns are not part of it: they choose what a run replaces within the registration.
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

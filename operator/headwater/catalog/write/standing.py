"""How an object stands where others have spoken too: its place among them, and the drift between them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from sqlalchemy import Connection, case, or_, select

from headwater.catalog.db.sql import Lookup, uri_of
from headwater.catalog.db.tables import assets, declarers, statements
from headwater.catalog.declarers import DECLARER_COLUMNS, declarer_from
from headwater.catalog.write.statements import parse_body
from headwater.model.column_names import ColumnNames
from headwater.model.declaration import DAGSTER_EXTERNAL, DBT_SOURCE, Asset, is_only_read
from headwater.model.declarer import Declarer
from headwater.model.entries import AssetEntry, Drift
from headwater.model.merge.seniority import Seat, may_be_behind, place
from headwater.model.merge.summary import Summary
from headwater.model.statement import Subject
from headwater.model.structs import as_record, read_plain

_MAX_SUGGESTIONS = 20

_MAY_ONLY_READ = (declarers.c.origin == "derived") & or_(
    *(statements.c.body.contains(f'"{name}"') for name in (DBT_SOURCE, DAGSTER_EXTERNAL))
)
_SEATS = Lookup(
    select(*DECLARER_COLUMNS, *declarers.c["key", "digest"], statements.c.subject, statements.c.arrival)
    .add_columns(statements.c.kind.label("subject_kind"), case((_MAY_ONLY_READ, statements.c.body)).label("body"))
    .join(statements, statements.c.declarer == declarers.c.key)
    .where(~statements.c.unlisted),
    statements.c.subject,
)
_DOCUMENTS = Lookup(select(assets.c.key, assets.c.document), assets.c.key)


class Contests:
    """The subjects at which some objects may be behind others. No statement is parsed to tell their places."""

    def __init__(self, connection: Connection, objects: Sequence[tuple[Declarer, Mapping[Subject, Summary]]]) -> None:
        self._behind = {
            declarer.key: {subject: entry for subject, entry in entries.items() if may_be_behind(declarer, entry)}
            for declarer, entries in objects
        }
        self._seats: dict[Subject, list[Seat]] = defaultdict(list)
        self._declarers: dict[str, Declarer] = {}
        self._digests: dict[str, str] = {}
        for row in _SEATS.rows(connection, {subject.key for own in self._behind.values() for subject in own}):
            if row.key not in self._declarers:
                self._declarers[row.key], self._digests[row.key] = declarer_from(row._mapping), row.digest
            declarer, body = self._declarers[row.key], row.body and parse_body(row.subject_kind, row.body)
            makes_home = declarer.makes_home and not (isinstance(body, Asset) and is_only_read(body))
            self._seats[Subject(row.subject_kind, row.subject)].append(Seat(declarer, row.arrival, makes_home))

    def held_since(self, declarer_key: str, arrivals: Collection[int]) -> int | None:
        """What an object must remember to get its place back in an emptied catalog."""
        places = (place(declarer_key, self._seats[one], entry) for one, entry in self._behind[declarer_key].items())
        return max([min(arrivals), *places]) if arrivals else None

    def overruling_replica(self, own: Declarer) -> Declarer | None:
        """The same object in another cluster, if that one counts in its place and says something else."""
        for entry in self._behind[own.key].values():
            standings = {declarer.name: declarer.standing for declarer in entry.declarers}
            for key, standing in standings.items() if standings.get(own.key) == "replica" else ():
                other = self._declarers.get(key)
                is_leader = standing != "replica" and other and other.identity == own.identity
                if is_leader and self._digests[key] != self._digests.get(own.key):
                    return other
        return None


def drift_of(
    connection: Connection, stating: Mapping[str, Collection[str]]
) -> Iterator[tuple[str, list[Drift], list[str]]]:
    """`stating` has declarers' keys by URI. For each: its key, the asset's drift, and a clause on each of its own."""
    for uri, document in _DOCUMENTS.stream(connection, stating):
        entry = read_plain(AssetEntry, document)
        names = ColumnNames(uri_of(uri), entry.schema_)
        drift, clauses = [as_record(Drift, one) for one in entry.drift], defaultdict[str, list[str]](list)
        for one in drift:
            if one.declarer in stating[uri]:
                own = clauses[one.declarer]
                is_absent = one.field == "exists" and one.stated and len(own) < _MAX_SUGGESTIONS
                meant = is_absent and names.near_miss(str(one.column))
                own.append(str(one).removeprefix(f"{one.declarer} ") + (f"; did you mean {meant}?" if meant else ""))
        yield from ((key, drift, clauses[key]) for key in stating[uri])

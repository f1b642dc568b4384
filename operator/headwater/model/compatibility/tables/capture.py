"""Changes that stop change data capture, or thin what it gets. They break only where something captures the table."""

from collections.abc import Collection, Iterable, Iterator

from headwater.model.base import abridged
from headwater.model.compatibility.base import Finding
from headwater.model.compatibility.tables.facts import TableFacts, table_facts
from headwater.model.declaration import Asset, view_kind


def publication_names(tables: Iterable[Asset]) -> set[str]:
    return {one.name for table in tables if (facts := table_facts(table.schema_)) for one in facts.publications}


def capture_changes(before: Asset, after: Asset, migrated: Collection[str] | None) -> Iterator[Finding]:
    """`migrated` is given if `before` is production's, where people and connectors make settings of their own.

    It has the publications that the migrations make.
    """
    new = table_facts(after.schema_)
    if not (new and before.schema_ and after.schema_) or view_kind(before.sub_type):
        return
    old = table_facts(before.schema_)
    keeps_key = bool(after.schema_.primary_key) or not before.schema_.primary_key
    if view_kind(after.sub_type):
        losses = ["It is now a view, whose changes cannot be captured"]
    else:
        losses = list(_losses(old, new, {column.name for column in before.schema_.columns}, migrated)) if old else []
        if not keeps_key and new.replica_identity in (None, "default"):
            losses.append("It no longer has the primary key by which captured rows are told apart")
    if losses:
        yield Finding("capture-broken", None, ". ".join(losses))
    elif old and migrated is None and (gains := list(_gains(old, new))):
        yield Finding("definition-changed", None, ". ".join(gains))


def _losses(old: TableFacts, new: TableFacts, columns: set[str], migrated: Collection[str] | None) -> Iterator[str]:
    if new.unlogged and not old.unlogged:
        yield "It is now unlogged, so its changes cannot be captured"
    was, now = old.replica_identity, new.replica_identity
    if was != now and was != "nothing" and now != "full" and (migrated is None or now != "default"):
        effect = "updates and deletes do not say which row they change" if now == "nothing" else None
        effect = effect or ("the old values are not captured" if was == "full" else "rows have another key")
        yield f"Replica identity changed from {was} to {now}, so {effect}"
    published = {publication.name: publication for publication in new.publications}
    for earlier in old.publications:
        if not (later := published.get(earlier.name)):
            if migrated is None or earlier.name in migrated:
                yield f"It left the publication {earlier.name}"
            continue
        lost = [f"{operation}s" for operation in earlier.operations if operation not in later.operations]
        lost += [f"the column {name}" for name in later.withheld if name in columns and name not in earlier.withheld]
        if lost:
            yield f"The publication {later.name} no longer has {abridged(lost)}"
        if later.where and later.where != earlier.where:
            yield f"The publication {later.name} now has only the rows where {later.where}"


def _gains(old: TableFacts, new: TableFacts) -> Iterator[str]:
    if old.unlogged != new.unlogged:
        yield "It is now logged"
    if old.replica_identity != new.replica_identity:
        yield f"Replica identity changed from {old.replica_identity} to {new.replica_identity}"
    known = {publication.name for publication in old.publications}
    yield from (f"It joined the publication {one.name}" for one in new.publications if one.name not in known)

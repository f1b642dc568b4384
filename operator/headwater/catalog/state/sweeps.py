"""What each operator's last sweep found: which objects it watches, and which it keeps though it does not see them."""

from datetime import UTC, datetime
from typing import Literal

from sqlalchemy import Connection, delete, select

from headwater.catalog.db.sql import store_row
from headwater.catalog.db.tables import sweeps, troubles
from headwater.catalog.declarers import has_declarer
from headwater.model.base import Record
from headwater.model.declarer import SCAN, Declarer, object_key

HoldCause = Literal["CrdDeleted", "ClusterEmptied", "NamespaceEmptied", "Forbidden", "NotWatched"]


class Hold(Record):
    """Why the declaration of an object stays in the catalog."""

    cause: HoldCause
    since: datetime
    workspace: str
    last_statement: int
    """The newest statement's id when the object was last known to exist. Only a later one can be its successor's."""

    @property
    def is_deletion(self) -> bool:
        """Otherwise the object may well exist, and so its hold has no end."""
        return self.cause not in ("Forbidden", "NotWatched")


class Sweep(Record):
    scope: str
    cluster: str
    namespaces: tuple[str, ...]
    selector: str
    expires_at: datetime
    """If no other sweep has followed by then, its operator no longer runs."""
    holds: dict[str, Hold]
    """By the key of the object's declarer."""

    @property
    def has_expired(self) -> bool:
        return self.expires_at < datetime.now(UTC)

    def covers(self, namespace: str) -> bool:
        return not self.namespaces or namespace in self.namespaces


def last_sweeps(connection: Connection, cluster: str) -> dict[str, Sweep]:
    """Those of all the cluster's shards, by scope."""
    rows = connection.execute(select(sweeps.c.scope, sweeps.c.document).where(sweeps.c.cluster == cluster))
    return {scope: Sweep.model_validate_json(document) for scope, document in rows}


def silent_clusters(connection: Connection) -> dict[str, datetime]:
    """The clusters that have declarations and no operator that runs, each with the time since when that is known."""
    expiries: dict[str, datetime] = {}
    for sweep in map(Sweep.model_validate_json, connection.scalars(select(sweeps.c.document)).all()):
        expiries[sweep.cluster] = max(sweep.expires_at, expiries.get(sweep.cluster, sweep.expires_at))
    now = datetime.now(UTC)
    return {name: at for name, at in sorted(expiries.items()) if at < now and has_declarer(connection, cluster=name)}


def store_sweep(connection: Connection, sweep: Sweep) -> None:
    """Also forget what was reported as not Ready by shards that no longer run, since nobody else would."""
    row = {"scope": sweep.scope, "cluster": sweep.cluster, "document": sweep.compact_json()}
    store_row(connection, sweeps, sweep.scope, row)
    if ended := [scope for scope, other in last_sweeps(connection, sweep.cluster).items() if other.has_expired]:
        connection.execute(delete(troubles).where(troubles.c.scope.in_(ended)))


def without_held(connection: Connection, declarers: list[Declarer]) -> list[Declarer]:
    """Leave out the declarers that an operator only keeps, having no object of theirs to write again."""
    clusters = {declarer.cluster for declarer in declarers if declarer.cluster}
    found = (sweep for cluster in clusters for sweep in last_sweeps(connection, cluster).values())
    held = {key for sweep in found if not sweep.has_expired for key in sweep.holds}

    def key_of_object(declarer: Declarer) -> str:
        kind = "Source" if declarer.kind == SCAN else declarer.kind
        return object_key(str(declarer.cluster), kind, str(declarer.namespace), declarer.name)

    return [declarer for declarer in declarers if key_of_object(declarer) not in held]

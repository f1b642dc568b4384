"""The object cache: the operator's copy of the cluster's objects, which the watches keep current."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum
from typing import Any, NamedTuple, Self

import msgspec

from headwater.kube import Object, Resource
from headwater.kube.decoding import decode
from headwater.model.declarer import SCAN, Declarer, DeletionPolicy, GitLocation, object_key
from headwater.resources import API_VERSION
from headwater.resources.kinds import DATABASE_PROXY, KINDS, SOURCE, Kind
from headwater.resources.metadata import git_place, reconcile_request

MAX_STATUS_WEIGHT = 512 << 10
_BYTES_PER_STRING = 60


class Lane(Enum):
    """Objects are reconciled by size, so that large ones neither fill the memory nor take every worker.

    Each value is the most bytes of a spec, and the number of workers. Workers mostly wait: their number is the most
    writes that can share a transaction.
    """

    SMALL = 16 << 10, 128
    MEDIUM = 128 << 10, 16
    LARGE = math.inf, 1

    def __init__(self, max_bytes: float, workers: int) -> None:
        self.max_bytes = max_bytes
        self.workers = workers


class Key(NamedTuple):
    """Identifies an object in the cache and in the work queue."""

    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return "/".join(self)

    @classmethod
    def from_declarer(cls, declarer: Declarer) -> Self:
        """The object behind a declarer. For a scan, that is its Source."""
        return cls(SOURCE.name if declarer.kind == SCAN else declarer.kind, str(declarer.namespace), declarer.name)

    @classmethod
    def from_declarer_key(cls, declarer_key: str) -> Self:
        _cluster, kind, namespace, name = declarer_key.split("/")
        return cls(SOURCE.name if kind == SCAN else kind, namespace, name)

    def declarer_key(self, cluster: str) -> str:
        return object_key(cluster, *self)

    def job_declarer_key(self, cluster: str) -> str | None:
        """The declarer of what the object's Jobs find. None for a kind that runs no Jobs."""
        kind = {SOURCE.name: SCAN, DATABASE_PROXY.name: DATABASE_PROXY.name}.get(self.kind)
        return kind and object_key(cluster, kind, self.namespace, self.name)


def resource_of(kind: str) -> Resource:
    return Resource(API_VERSION, KINDS[kind].plural)


def weight(json: bytes) -> int:
    """About the memory that it takes when it is parsed."""
    return len(json) + json.count(b'"') // 2 * _BYTES_PER_STRING


class _Metadata(msgspec.Struct, rename="camel"):
    namespace: str
    name: str
    uid: str
    generation: int
    resource_version: str
    creation_timestamp: datetime
    deletion_timestamp: str | None = None
    annotations: dict[str, str] = {}


class Body(msgspec.Struct):
    """An object of the five kinds, parsed no further than need be."""

    kind: str
    metadata: _Metadata
    spec: msgspec.Raw = msgspec.Raw(b"{}")
    status: msgspec.Raw = msgspec.Raw(b"{}")


class _Migrations(msgspec.Struct, rename="camel"):
    config_map: Object = {}


class _SpecOutline(msgspec.Struct, rename="camel"):
    """The CRDs vouch for the types of these fields."""

    workspace: str | None = None
    deletion_policy: Any = "Delete"
    """Except for this one's values, if the CRD is newer than the operator."""
    migrations: _Migrations | None = None
    discovery: msgspec.Raw = msgspec.Raw()
    previous_uris: msgspec.Raw = msgspec.Raw()


@dataclass(slots=True)
class CachedObject:
    """Only what reconciling needs of an object, since the cache holds tens of thousands."""

    key: Key
    uid: str
    created_at: int
    generation: int
    is_being_deleted: bool
    lane: Lane
    spec_json: bytes | None
    """JSON takes a tenth of the memory of dictionaries. Only a small spec is kept: see `Context.spec_of`."""
    status: Object
    """Empty if somebody else has written one that is larger than any of the operator's."""
    status_version: int
    """The resourceVersion at which the object had that status."""
    workspace: str | None
    deletion_policy: DeletionPolicy
    config_map: str | None
    """The name of the ConfigMap with a DatabaseProxy's migrations."""
    git: GitLocation
    requested_at: str | None
    """The value of the annotations that request a reconcile."""
    has_previous_uris: bool
    runs_jobs: bool
    verified_fingerprint: int | None = None
    """The fingerprint of its rows in the catalog, from when a repeated write last changed none of them."""
    former_policy: DeletionPolicy | None = None
    """The last deletion policy of an earlier object of this name, if this one came before that was released."""

    @classmethod
    def from_json(cls, text: bytes) -> Self:
        body = decode(text, Body)
        metadata, spec, status = body.metadata, decode(body.spec, _SpecOutline), bytes(body.status)
        lane = next(lane for lane in Lane if len(body.spec) <= lane.max_bytes)
        return cls(
            key=Key(body.kind, metadata.namespace, metadata.name),
            uid=metadata.uid,
            created_at=int(metadata.creation_timestamp.timestamp()),
            generation=metadata.generation,
            is_being_deleted=metadata.deletion_timestamp is not None,
            lane=lane,
            spec_json=bytes(body.spec) if lane is Lane.SMALL else None,
            status=decode(status, Object) if weight(status) <= MAX_STATUS_WEIGHT else {},
            status_version=int(metadata.resource_version),
            workspace=spec.workspace,
            deletion_policy=spec.deletion_policy,
            config_map=spec.migrations.config_map.get("name") if spec.migrations else None,
            git=git_place(metadata.annotations),
            requested_at=reconcile_request(metadata.annotations),
            has_previous_uris=bool(spec.previous_uris),
            runs_jobs=body.kind == DATABASE_PROXY.name or bool(spec.discovery),
        )

    @property
    def kind(self) -> Kind:
        return KINDS[self.key.kind]

    @property
    def last_request(self) -> str | None:
        """The latest request to reconcile. Removing the annotation, as Flux does to what Git lacks, is no new one."""
        return self.requested_at or self.status.get("lastHandledReconcileAt")

    @property
    def inputs(self) -> object:
        """All that others decide."""
        return self.uid, self.generation, self.requested_at, self.git, self.is_being_deleted

    @property
    def triggers(self) -> object:
        """The fields whose change triggers a reconcile."""
        return self.uid, self.generation, self.requested_at, self.git.file, self.status

    @property
    def reference(self) -> Object:
        return {"apiVersion": API_VERSION, "kind": self.key.kind, "name": self.key.name, "uid": self.uid}


@dataclass(frozen=True, slots=True)
class Tombstone:
    """A deleted object that the catalog may still have. Its fields are known only if a watch saw the deletion."""

    uid: str | None = None
    created_at: int | None = None
    policy: DeletionPolicy | None = None
    lane: Lane = Lane.SMALL
    at: float = field(default_factory=time.monotonic)

    @property
    def from_watch(self) -> bool:
        return self.uid is not None


class Cache:
    def __init__(self) -> None:
        self._objects: dict[tuple[str, str], dict[str, CachedObject]] = defaultdict(dict)
        self.tombstones: dict[Key, Tombstone] = {}
        self.newest_version = 0
        """The highest resourceVersion that a watch has delivered."""
        self.foreign_workspaces: dict[Key, float] = {}
        """When the API server last confirmed each Workspace that belongs to another shard."""
        self.statuses_in_flight: dict[Key, Object] = {}
        """The statuses that are being patched, until the answer or the watch's echo of it comes."""

    def get(self, key: Key) -> CachedObject | None:
        return self._objects.get((key.kind, key.namespace), {}).get(key.name)

    def lane_of(self, key: Key) -> Lane:
        known = self.get(key) or self.tombstones.get(key)
        return known.lane if known else Lane.SMALL

    def put(self, obj: CachedObject) -> None:
        if tombstone := self.tombstones.pop(obj.key, None):
            obj.former_policy = tombstone.policy
        elif old := self.get(obj.key):
            obj.former_policy = old.former_policy if old.uid == obj.uid else old.deletion_policy
        self._objects[obj.key.kind, obj.key.namespace][obj.key.name] = obj
        self.newest_version = max(self.newest_version, obj.status_version)

    def take_echo(self, text: bytes) -> bool:
        """Whether a modified object differs from the cached one only by the operator's own patch of its status."""
        new = CachedObject.from_json(text)
        old = self.get(new.key)
        if old is None or old.inputs != new.inputs:
            return False
        if new.status == self.statuses_in_flight.get(new.key):
            del self.statuses_in_flight[new.key]
        elif (new.status_version, new.status) != (old.status_version, old.status):
            return False
        self.newest_version = max(self.newest_version, new.status_version)
        return True

    def remove(self, key: Key) -> None:
        self.foreign_workspaces.pop(key, None)
        self._objects[key.kind, key.namespace].pop(key.name, None)
        if not self._objects[key.kind, key.namespace]:
            del self._objects[key.kind, key.namespace]

    def of_kind(self, kind: str, namespace: str | None = None) -> list[CachedObject]:
        if namespace is None:
            return [obj for (of, _), by_name in self._objects.items() if of == kind for obj in by_name.values()]
        return list(self._objects.get((kind, namespace), {}).values())

    def __iter__(self) -> Iterator[CachedObject]:
        """Iterate over a snapshot, so that the cache may change meanwhile."""
        return iter([obj for by_name in self._objects.values() for obj in by_name.values()])

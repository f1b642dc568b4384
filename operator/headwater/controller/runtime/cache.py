"""The operator's memory of the cluster's objects."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

from pydantic_core import to_json

from headwater.kube import Object, Resource
from headwater.model.declarer import SCAN, Declarer, DeletionPolicy, GitPlace, object_key
from headwater.resources import API_VERSION
from headwater.resources.kinds import DATABASE_PROXY, KINDS, SOURCE, Kind
from headwater.resources.metadata import git_place, reconcile_request


class Key(NamedTuple):
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return "/".join(self)

    @classmethod
    def of(cls, declarer: Declarer) -> Self:
        return cls.of_parts(declarer.kind, str(declarer.namespace), declarer.name)

    @classmethod
    def of_parts(cls, kind: str, namespace: str, name: str) -> Self:
        return cls(SOURCE.name if kind == SCAN else kind, namespace, name)

    def declarer_key(self, cluster: str) -> str:
        return object_key(cluster, *self)

    def job_declarer_key(self, cluster: str) -> str | None:
        """Of what its Jobs find, for a kind that can have some."""
        kind = {SOURCE.name: SCAN, DATABASE_PROXY.name: DATABASE_PROXY.name}.get(self.kind)
        return kind and object_key(cluster, kind, self.namespace, self.name)


def resource_of(kind: str) -> Resource:
    return Resource(API_VERSION, KINDS[kind].plural)


@dataclass(slots=True)
class Watched:
    """No more of an object than reconciling needs, since tens of thousands are held."""

    key: Key
    uid: str
    generation: int
    is_being_deleted: bool
    spec_json: bytes
    """As text, which takes a tenth of the memory of dictionaries."""
    status: Object
    status_version: int
    """The resourceVersion at which the object had that status."""
    workspace: str | None
    deletion_policy: DeletionPolicy
    config_map: str | None
    git: GitPlace
    request: str | None
    """The token of the reconcile-now annotation."""
    has_previous_uris: bool
    sound_rows: int | None = None
    """The fingerprint of its rows in the catalog, when a repeated write last found nothing to change in them."""

    @classmethod
    def of(cls, kind: str, body: Object) -> Self:
        metadata, spec = body["metadata"], body.get("spec", {})
        return cls(
            key=Key(kind, metadata["namespace"], metadata["name"]),
            uid=metadata["uid"],
            generation=metadata["generation"],
            is_being_deleted="deletionTimestamp" in metadata,
            spec_json=to_json(spec),
            status=body.get("status", {}),
            status_version=int(metadata["resourceVersion"]),
            workspace=spec.get("workspace"),
            deletion_policy=spec.get("deletionPolicy", "Delete"),
            config_map=spec.get("migrations", {}).get("configMap", {}).get("name"),
            git=git_place(metadata.get("annotations", {})),
            request=reconcile_request(metadata.get("annotations", {})),
            has_previous_uris="previousUris" in spec,
        )

    @property
    def kind(self) -> Kind:
        return KINDS[self.key.kind]

    @property
    def last_request(self) -> str | None:
        """Removing the annotation, as Flux does to what Git lacks, is no new request."""
        return self.request or self.status.get("lastHandledReconcileAt")

    @property
    def prompt(self) -> object:
        """When this changes, the object needs reconciling."""
        return self.uid, self.generation, self.request, self.git.file, self.status

    @property
    def reference(self) -> Object:
        return {"apiVersion": API_VERSION, "kind": self.key.kind, "name": self.key.name, "uid": self.uid}


class Cache:
    def __init__(self) -> None:
        self._objects: dict[tuple[str, str], dict[str, Watched]] = defaultdict(dict)
        self.tombstones: dict[Key, DeletionPolicy | None] = {}
        """Objects whose declarations are to be released, with their last policy if we saw it."""
        self.newest_version = 0
        self.seen_elsewhere: dict[Key, float] = {}
        """When the API server last said that another shard's Workspace exists."""

    def get(self, key: Key) -> Watched | None:
        return self._objects.get((key.kind, key.namespace), {}).get(key.name)

    def put(self, watched: Watched) -> None:
        self._objects[watched.key.kind, watched.key.namespace][watched.key.name] = watched
        self.tombstones.pop(watched.key, None)
        self.newest_version = max(self.newest_version, watched.status_version)

    def drop(self, key: Key) -> None:
        self.seen_elsewhere.pop(key, None)
        self._objects[key.kind, key.namespace].pop(key.name, None)
        if not self._objects[key.kind, key.namespace]:
            del self._objects[key.kind, key.namespace]

    def of_kind(self, kind: str, namespace: str) -> list[Watched]:
        return list(self._objects.get((kind, namespace), {}).values())

    def __iter__(self) -> Iterator[Watched]:
        return iter([watched for named in self._objects.values() for watched in named.values()])

"""The five kinds, each with its spec and its status."""

from dataclasses import dataclass

from headwater.model.declarer import Declarer, Origin
from headwater.resources.base import MemberSpec, Spec
from headwater.resources.data_asset import DataAssetSpec
from headwater.resources.database_proxy import DatabaseProxySpec
from headwater.resources.lineage_link import LineageLinkSpec
from headwater.resources.source import SourceSpec
from headwater.resources.status import DatabaseProxyStatus, SourceStatus, Status, UriStatus, WorkspaceStatus
from headwater.resources.workspace import WorkspaceSpec


@dataclass(frozen=True)
class Kind:
    name: str
    short_name: str
    spec: type[Spec]
    status: type[Status]
    printer_columns: tuple[str, ...]
    """The fields that `kubectl get` shows, as paths."""
    origin: Origin = "declared"

    @property
    def plural(self) -> str:
        singular = self.name.lower()
        return singular.removesuffix("y") + "ies" if singular.endswith("y") else singular + "s"

    def declarer(self, cluster: str, namespace: str, name: str, spec: Spec) -> Declarer:
        """The identity under which the catalog keeps an object's declaration."""
        member = spec if isinstance(spec, MemberSpec) else None
        return Declarer(
            cluster=cluster,
            kind=self.name,
            namespace=namespace,
            name=name,
            workspace=f"{namespace}/{member.workspace if member else name}",
            origin=self.origin,
            deletion_policy=member.deletion_policy if member else "Delete",
            annotates=isinstance(spec, DataAssetSpec) and spec.role == "Annotate",
        )


WORKSPACE = Kind(
    "Workspace", "hwws", WorkspaceSpec, WorkspaceStatus, ("status.sources", "status.assets", "status.links")
)
SOURCE = Kind("Source", "hwsrc", SourceSpec, SourceStatus, ("spec.workspace", "spec.uri", "status.assets"))
DATA_ASSET = Kind("DataAsset", "hwda", DataAssetSpec, UriStatus, ("spec.workspace", "spec.uri"))
LINEAGE_LINK = Kind("LineageLink", "hwll", LineageLinkSpec, Status, ("spec.workspace", "spec.from", "spec.to"))
DATABASE_PROXY = Kind(
    "DatabaseProxy",
    "hwdb",
    DatabaseProxySpec,
    DatabaseProxyStatus,
    ("spec.workspace", "spec.production.uri", "status.tables"),
    origin="derived",
)

KINDS = {kind.name: kind for kind in (WORKSPACE, SOURCE, DATA_ASSET, LINEAGE_LINK, DATABASE_PROXY)}

"""An impact report in the order in which people read it, for the command line and the page."""

from typing import NamedTuple

from headwater.model.base import unique
from headwater.model.declaration import AssetType
from headwater.model.lineage import EFFECTS, Effect
from headwater.model.responses.lineage import AffectedOwner, ImpactHit, ImpactReport

TITLES: dict[Effect, str] = {
    "breaks": "Breaks",
    "values": "Values change",
    "rows": "Only rows could change",
    "names": "No value or row changes",
    "triggers": "Is triggered",
    "carries": "Only carries it",
}
_TYPES: tuple[AssetType, ...] = ("Dashboard", "MlModel", "Dataset", "Generic", "Pipeline")


class Section(NamedTuple):
    effect: Effect
    title: str
    hits: list[ImpactHit]
    """Dashboards first, and pipelines last."""
    connectors: list[str]
    """The pipelines that only carry the column. They are not among the hits."""
    owners: list[AffectedOwner]
    """Those for whom nothing worse happens."""


def impact_sections(report: ImpactReport) -> list[Section]:
    """Worst first. The steps of a pipeline are shown as that pipeline."""
    sections = []
    for effect in EFFECTS:
        hits: dict[tuple[str, str | None], ImpactHit] = {}
        own = (hit for hit in report.hits if hit.effect == effect)
        for hit in sorted(own, key=lambda hit: (_TYPES.index(hit.type), not hit.certain, hit.distance)):
            uri = hit.uri.partition("/to/")[0] if hit.sub_type == "Step" else hit.uri
            hits.setdefault((uri, hit.column), hit if uri == hit.uri else hit.model_copy(update={"uri": uri}))
        folds = effect == "carries"
        connectors = unique(hit.uri for hit in hits.values() if folds and hit.type == "Pipeline")
        shown = [hit for hit in hits.values() if not (folds and hit.type == "Pipeline")]
        owners = [owner for owner in report.owners if owner.effect == effect]
        if hits or owners:
            sections.append(Section(effect, TITLES[effect], shown, connectors, owners))
    return sections

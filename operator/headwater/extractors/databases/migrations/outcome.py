"""What a plan knows of the tables that it leaves: which are not the team's, and why the others may be wrong."""

from dataclasses import replace

from headwater.extractors.sdk.plan import Extraction
from headwater.model.base import Record
from headwater.model.declaration import Asset
from headwater.model.uri import parse_uri


class Outcome(Record):
    gaps: list[str] = []
    """These hold for every table, and make its schema partial."""
    gaps_of_tables: dict[str, set[str]] = {}
    """Each holds only for the tables of these names, in lower case and in any schema."""
    foreign: list[str] = []
    """As in Layout."""

    def is_foreign(self, schema: str | None, table: str) -> bool:
        return schema in self.foreign or f"{schema}.{table}" in self.foreign

    def applied_to(self, found: Extraction) -> Extraction:
        """Lineage to and from the foreign tables stays, since the team's migrations made it."""

        def is_own(uri: str) -> bool:
            parts = parse_uri(uri).parts
            return len(parts) < 2 or not self.is_foreign(*parts[-2:])

        declaration = found.declaration
        excluded = [name if "." in name else f"{name}.*" for name in self.foreign]
        own = {
            "selections": [
                part.model_copy(update={"exclude": [*part.exclude, *excluded]}) for part in declaration.selections
            ],
            "assets": [self._with_gaps(asset) for asset in declaration.assets if is_own(asset.uri)],
            "edges": [edge for edge in declaration.edges if is_own(edge.from_) or is_own(edge.to)],
            "broken_references": [name for name in declaration.broken_references if is_own(name.asset)],
        }
        return replace(found, declaration=declaration.model_copy(update=own))

    def _with_gaps(self, asset: Asset) -> Asset:
        name = parse_uri(asset.uri).parts[-1].lower()
        gaps = [*self.gaps, *(gap for gap, tables in self.gaps_of_tables.items() if name in tables)]
        schema = asset.schema_.model_copy(update={"complete": False}) if asset.schema_ and self.gaps else asset.schema_
        return asset.model_copy(update={"gaps": [*asset.gaps, *gaps], "schema_": schema})

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from headwater.extractors.sdk.git import Repository
    from headwater.extractors.sdk.plan import Extraction
    from headwater.model.responses.assets import SchemaHistory
    from headwater.model.scans import SchemaLookup, Selection
    from headwater.model.uri import Uri

RegisterOutput = Annotated[
    Literal["text", "json", "yaml"],
    typer.Option("--output", "-o", help="yaml prints manifests to commit, and stores nothing."),
]


@dataclass(frozen=True)
class Prepared:
    """An extractor whose flags are in order, and which has not yet touched anything."""

    type: str
    name: str
    """What it will read."""
    extract: "Callable[[], Extraction]"
    selection: "Selection | None" = None
    extract_knowing: "Callable[[list[Uri]], Extraction] | None" = None
    """Like `extract`, but these selected assets may be gone."""
    extract_to_check: "Callable[[], Extraction] | None" = None
    """Like `extract`, but of what will be once the change is deployed, where that differs."""
    repository: "Repository | None" = None
    """With it, each file is a registration of its own."""
    scan: "Callable[[SchemaLookup], Extraction] | None" = None
    """Like `extract`, with the catalog to ask. With it, what is found counts as observed."""
    force: bool = False
    history: "Callable[[], SchemaHistory] | None" = None
    """With it, this is reported, and nothing is extracted."""

    def run(self, look_up: "SchemaLookup") -> "Extraction":
        return self.scan(look_up) if self.scan else self.extract()

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from headwater.model.base import few, united
from headwater.model.declaration import Asset, Declaration
from headwater.model.scans import Unseen


@dataclass(frozen=True)
class Extraction:
    declaration: Declaration
    notes: list[str] = field(default_factory=list)
    """What was passed over or could not be traced, each as a sentence for the user."""
    files: dict[str, Declaration] = field(default_factory=dict)
    """The same declaration in parts, by path in the repository, where each file is a registration."""
    unseen: list[Unseen] = field(default_factory=list)
    """What a scan could not read."""


def by_file(assets: Mapping[str, Sequence[Asset]], notes: Iterable[str] = ()) -> Extraction:
    """Takes the assets by `Repository.path_of`. List a file that has none too, so that what it had is retracted."""
    files = {path: Declaration(assets=list(assets[path])) for path in sorted(assets)}
    whole = Declaration(assets=[asset for part in files.values() for asset in part.assets])
    cut = [
        asset.display_name or asset.uri
        for asset in whole.assets
        if asset.schema_ and any(column.cut in ("depth", "size") for column in asset.schema_.columns)
    ]
    too_large = [f"Too deep or too large to list in full, and marked where it was cut: {few(cut)}."] if cut else []
    return Extraction(whole, [*notes, *too_large], files)


def together(parts: Iterable[Extraction]) -> Extraction:
    """Of parts that have no asset in common."""
    listed = list(parts)
    declaration = Declaration(
        assets=[asset for each in listed for asset in each.declaration.assets],
        edges=[edge for each in listed for edge in each.declaration.edges],
        role_sets=[roles for each in listed for roles in each.declaration.role_sets],
    )
    unseen = [one for each in listed for one in each.unseen]
    return Extraction(declaration, united(each.notes for each in listed), unseen=unseen)

"""Headwater keeps a data catalog with column lineage true to YAML in Git.

The names here and in `headwater.extract` are its Python API. All other modules may change in any release.
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

_MODULES = {
    "library": ("Client", "RegisterReport"),
    "model.responses.assets": ("AssetDetail", "Graph"),
    "model.responses.check": ("CheckReport",),
    "model.errors": ("HeadwaterError", "InvalidInputError", "NotFoundError", "UnavailableError", "UsageError"),
    "model.responses.lineage": ("ColumnLineage", "ImpactReport"),
    "model.responses.search": ("SearchPage",),
}
__all__ = [
    "AssetDetail",
    "CheckReport",
    "Client",
    "ColumnLineage",
    "Graph",
    "HeadwaterError",
    "ImpactReport",
    "InvalidInputError",
    "NotFoundError",
    "RegisterReport",
    "SearchPage",
    "UnavailableError",
    "UsageError",
    "extract",
]

if TYPE_CHECKING:
    from headwater.library import Client, RegisterReport
    from headwater.model.errors import HeadwaterError, InvalidInputError, NotFoundError, UnavailableError, UsageError
    from headwater.model.responses.assets import AssetDetail, Graph
    from headwater.model.responses.check import CheckReport
    from headwater.model.responses.lineage import ColumnLineage, ImpactReport
    from headwater.model.responses.search import SearchPage
else:

    def __getattr__(name: str) -> object:
        """Every command imports this package, so the API is loaded only when it is used."""
        if name == "extract":
            return importlib.import_module("headwater.extract")
        for module, names in _MODULES.items():
            if name in names:
                return getattr(importlib.import_module(f"headwater.{module}"), name)
        raise AttributeError(f"module 'headwater' has no attribute {name!r}")

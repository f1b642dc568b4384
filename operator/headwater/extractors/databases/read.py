"""Reads a database that a Job has migrated."""

from headwater.extractors.databases.adapter import Address, load_adapter
from headwater.extractors.databases.declaration import declare
from headwater.extractors.sdk.plan import Extraction
from headwater.model.selection import Selection


def read_database(engine: str, address: Address, selection: Selection) -> Extraction:
    """Reads `address.database`, and names what it holds as `selection.production`'s."""
    return declare(load_adapter(engine).read_metadata(address), selection, address.schema)

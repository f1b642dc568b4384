from headwater.extractors.databases.adapter import Address, Contents
from headwater.extractors.databases.declaration import declare
from headwater.extractors.sdk.plan import Extraction
from headwater.model.databases import EngineName
from headwater.model.scans import Selection


def read_database(engine: EngineName, address: Address, selection: Selection) -> Extraction:
    """Reads `address.database`, and names what it holds as `selection.production`'s."""
    return declare(read_contents(engine, address), selection, address.schema)


def read_contents(engine: EngineName, address: Address) -> Contents:
    """Imports only the driver that it needs."""
    if engine == "postgres":
        from headwater.extractors.databases.postgres.extract import read_contents as read
    elif engine == "mssql":
        from headwater.extractors.databases.mssql.extract import read_contents as read
    else:
        from headwater.extractors.databases.mysql.extract import read_contents as read
    return read(address)

"""The options of the extractor for PostgreSQL."""

from headwater.extractors.databases.options import ProductionPort, SchemaOptions, database_credentials, database_spec
from headwater.model.platforms import platform_of


class PostgresOptions(SchemaOptions):
    """A PostgreSQL database's tables and views, running or a throw-away copy."""

    engine = "postgres"
    credentials = database_credentials("PGUSER", "PGPASSWORD", "PG")

    port: ProductionPort = platform_of("postgres").port


SPEC = database_spec(PostgresOptions)

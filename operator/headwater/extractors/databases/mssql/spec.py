"""The options of the extractor for SQL Server."""

from headwater.extractors.databases.options import ProductionPort, SchemaOptions, database_credentials, database_spec
from headwater.model.platforms import platform_of


class SqlServerOptions(SchemaOptions):
    """A SQL Server database's tables and views, running or a throw-away copy."""

    engine = "mssql"
    credentials = database_credentials("SQLCMDUSER", "SQLCMDPASSWORD", "SQLCMD")

    port: ProductionPort = platform_of("mssql").port


SPEC = database_spec(SqlServerOptions)

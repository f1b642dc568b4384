"""The options of the extractor for SQL Server."""

from headwater.extractors.databases.options import ProductionPort, SchemaOptions, database_credentials
from headwater.extractors.sdk.spec import ExtractorSpec
from headwater.model.platforms import platform_of


class SqlServerOptions(SchemaOptions):
    """A SQL Server database's tables and views, running or a throw-away copy."""

    engine = "mssql"
    credentials = database_credentials("SQLCMDUSER", "SQLCMDPASSWORD", "SQLCMD")

    port: ProductionPort = platform_of("mssql").port


SPEC = ExtractorSpec(
    name="mssql",
    options=SqlServerOptions,
    prepare="headwater.extractors.databases.extract:prepare",
    reads=("system",),
    origin="observed",
    credentials=(SqlServerOptions.credentials,),
)

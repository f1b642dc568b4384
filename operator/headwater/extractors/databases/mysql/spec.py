"""The options of the extractor for MySQL and MariaDB."""

from dataclasses import replace
from typing import ClassVar

from headwater.extractors.databases.options import DatabaseOptions, ProductionPort, database_credentials
from headwater.extractors.sdk.spec import ExtractorSpec
from headwater.model.databases import EngineName
from headwater.model.platforms import platform_of


class MySqlOptions(DatabaseOptions):
    """A MySQL or MariaDB database's tables and views, running or a throw-away copy."""

    engine: ClassVar[EngineName] = "mysql"
    credentials = database_credentials("MYSQL_USER", "MYSQL_PWD", "MYSQL_")

    port: ProductionPort = platform_of("mysql").port


SPEC = ExtractorSpec(
    name="mysql",
    options=MySqlOptions,
    prepare="headwater.extractors.databases.extract:prepare",
    reads=("system",),
    origin="observed",
    credentials=(MySqlOptions.credentials,),
)


class MariaDbOptions(MySqlOptions):
    """Another name for mysql."""

    engine = "mariadb"


MARIADB_SPEC = replace(SPEC, name="mariadb", options=MariaDbOptions, alias_of="mysql")

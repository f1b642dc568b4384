"""The options of the extractor for MySQL and MariaDB."""

from dataclasses import replace
from typing import ClassVar

from headwater.extractors.databases.options import DatabaseOptions, ProductionPort, database_credentials, database_spec
from headwater.model.databases import EngineName
from headwater.model.platforms import platform_of


class MySqlOptions(DatabaseOptions):
    """A MySQL or MariaDB database's tables and views, running or a throw-away copy."""

    engine: ClassVar[EngineName] = "mysql"
    credentials = database_credentials("MYSQL_USER", "MYSQL_PWD", "MYSQL_")

    port: ProductionPort = platform_of("mysql").port


class MariaDbOptions(MySqlOptions):
    """Another name for mysql."""

    engine = "mariadb"


SPEC = database_spec(MySqlOptions)
MARIADB_SPEC = replace(database_spec(MariaDbOptions), alias_of="mysql")

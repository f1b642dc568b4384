"""The platform of each database engine."""

from headwater.model.platforms import platform_of

DEFAULTS = {engine: platform_of(engine) for engine in ("postgres", "mysql", "mariadb", "mssql")}

"""Oracle Database."""

from headwater.model.platforms.base import Dialect, Engine, Icon, Platform

ORACLE = Platform(
    "oracle",
    Icon("database", "#b8452a"),
    port=1521,
    stores_tables=True,
    engine=Engine(("service", "schema", "table"), "upper"),
    dialect=Dialect("oracle", recursion_needs_keyword=False, has_dual=True, dbt_quotes_names=False),
)

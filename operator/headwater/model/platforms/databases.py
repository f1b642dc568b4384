"""The databases and search engines of which little needs to be known."""

from headwater.model.platforms.base import Dialect, Engine, Icon, Platform

CASSANDRA = Platform(
    "cassandra",
    Icon("database", "#2387a8"),
    port=9042,
    stores_tables=True,
    engine=Engine(("keyspace", "table"), "lower"),
)
SQLITE = Platform(
    "sqlite",
    Icon("database", "#3b82b8"),
    stores_tables=True,
    dialect=Dialect("sqlite", recursion_needs_keyword=False, using_columns_come_first=False),
)
DYNAMODB = Platform("dynamodb", Icon("database", "#4a5bc4"))
MONGODB = Platform("mongodb", Icon("database", "#2f8a4c"))
REDIS = Platform("redis", Icon("database", "#c93a3a"))

ELASTICSEARCH = Platform("elasticsearch", Icon("search", "#0f9488"))
OPENSEARCH = Platform("opensearch", Icon("search", "#1469b0"))

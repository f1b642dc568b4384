"""Google BigQuery."""

from headwater.model.platforms.base import Dialect, Engine, Icon, Platform, Types

BIGQUERY = Platform(
    "bigquery",
    Icon("warehouse", "#3f76e4"),
    host="none",
    service_address="bigquery",
    stores_tables=True,
    engine=Engine(
        ("project", "dataset", "table"), "kept", "``", columns_ignore_case=True, first_level_ignores_case=True
    ),
    dialect=Dialect(
        "bigquery",
        table_aliases_ignore_case=True,
        columns_ignore_case=True,
        aliases_are_reusable=False,
        aliases_hide_columns=True,
        has_structs=True,
        unnests_in_from=True,
    ),
    types=Types(aliases={"bigint": "integer", "bignumeric": "bigdecimal", "float64": "float", "int64": "integer"}),
)

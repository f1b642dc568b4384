"""Microsoft SQL Server."""

from math import inf

from headwater.model.platforms.base import AccessRules, Capacity, Dialect, Engine, Icon, Platform, Types


def _capacity(name: str, size: float | None) -> Capacity | None:
    length = inf if name in ("text", "ntext", "image") else 1 if size is None else size
    match name:
        case "char" | "varchar" | "text" | "nchar" | "nvarchar" | "ntext":
            is_unicode = name.startswith("n")
            return Capacity("text", (length, is_unicode), is_padded=name in ("char", "nchar"))
        case "binary" | "varbinary" | "image":
            return Capacity("binary", (length,), is_padded=name == "binary")
        case "smallmoney" | "money":
            return Capacity("money", (name == "money",))
        case "time" | "datetimeoffset":
            return Capacity(name, (length,))
    # The years that it spans, and its digits after the second. A smalldatetime has no seconds.
    spans = {"smalldatetime": (180, -1), "datetime": (8247, 3), "datetime2": (9999, length)}
    return Capacity("datetime", spans[name]) if name in spans else None


MSSQL = Platform(
    "mssql",
    Icon("database", "#c2413b"),
    aliases=("sqlserver",),
    port=1433,
    stores_tables=True,
    engine=Engine(("database", "schema", "table"), "ignored", "[]"),
    dialect=Dialect(
        "tsql",
        variants=("fabric",),
        aliases_are_reusable=False,
        recursion_needs_keyword=False,
        unit_functions=frozenset(
            {"dateadd", "datediff", "datediff_big", "datename", "datepart", "datetrunc", "date_bucket"}
        ),
        omitted_schema="dbo",
    ),
    types=Types(
        aliases={"float": "double", "rowversion": "timestamp"},
        implied_arguments={"numeric": "18", "datetime2": "7", "datetimeoffset": "7", "time": "7"}
        | dict.fromkeys(("binary", "nchar", "nvarchar", "varbinary", "varchar"), "1"),
        always_unsigned=frozenset({"tinyint"}),
        float_takes_bits=True,
        capacity=_capacity,
    ),
    access=AccessRules(column_grant_beats_table_denial=True),
    dbt_adapters=("synapse",),
    default_schema="dbo",
    system_schema="sys",
    system_databases=("master", "model", "msdb", "tempdb"),
    cloud_databases=("rdsadmin",),
    maintenance_database="master",
    superuser="sa",
)

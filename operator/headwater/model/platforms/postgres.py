"""PostgreSQL."""

from math import inf

from headwater.model.platforms.base import AccessRules, Capacity, Dialect, Engine, Icon, Platform, Types

TYPE_ALIASES = {
    "bigserial": "bigint",
    "bit varying": "varbit",
    "bpchar": "char",
    "float": "double",
    "float4": "real",
    "float8": "double",
    "int2": "smallint",
    "int4": "integer",
    "int8": "bigint",
    "serial": "integer",
    "serial2": "smallint",
    "serial4": "integer",
    "serial8": "bigint",
    "smallserial": "smallint",
}


def _capacity(name: str, size: float | None) -> Capacity | None:
    match name:
        case "char" | "varchar" | "text":
            return Capacity("text", (size or (1 if name == "char" else inf),), is_padded=name == "char")
        case "bit" | "varbit":
            return Capacity("bits", (size or (1 if name == "bit" else inf),), is_padded=name == "bit")
        case "time" | "timetz" | "timestamp" | "timestamptz" | "interval":
            return Capacity(name, (6 if size is None else size,))
    return None


POSTGRES = Platform(
    "postgres",
    Icon("database", "#3569a8"),
    aliases=("postgresql",),
    port=5432,
    stores_tables=True,
    engine=Engine(("database", "schema", "table"), "lower"),
    dialect=Dialect(
        "postgres",
        aliases_are_reusable=False,
        casts_keep_names=True,
        calls_name_outputs=True,
        star_is_an_argument=False,
        system_columns=frozenset({"tableoid", "ctid", "xmin", "xmax", "cmin", "cmax"}),
    ),
    types=Types(aliases=TYPE_ALIASES, float_takes_bits=True, capacity=_capacity),
    access=AccessRules(
        roles_span_databases=True,
        reader_role="pg_read_all_data",
        writer_role="pg_write_all_data",
        invoker_is_always_the_reader=True,
    ),
    dbt_adapters=("alloydb", "greenplum", "timescaledb", "vertica"),
    default_schema="public",
    system_schema="pg_catalog",
    cloud_databases=("rdsadmin", "cloudsqladmin", "azure_maintenance", "azure_sys"),
    maintenance_database="postgres",
    superuser="postgres",
    has_extensions=True,
)

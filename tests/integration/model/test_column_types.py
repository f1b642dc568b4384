import itertools

from tests.support.model import are_one_type

SPELLINGS = [
    *("int", "int4", "INTEGER", "serial", "int8", "bigint", "bigserial", "int2", "smallint", "bool", "boolean"),
    *("real", "float4", "float", "float8", "double precision", "numeric", "decimal(10, 2)", "numeric(10,2)"),
    *("numeric(10)", "numeric(10,0)", "text", "varchar", "varchar(20)", "character varying (20)", "varchar(30)"),
    *("char", "character(1)", "char(2)", "timestamp", "timestamp without time zone", "timestamptz", "timestamptz(3)"),
    *("timestamp(3) with time zone", "timetz", "time with time zone", "int4[]", "integer array", "int[][]", "json"),
    *("jsonb", "varbit(3)", "bit varying(3)", "bit(3)", "pg_catalog.text", "float(10)", "float(40)"),
]


def test_spellings_are_equal_exactly_when_postgres_takes_them_for_one_type(postgres):
    columns = ", ".join(f"c{number} {spelling}" for number, spelling in enumerate(SPELLINGS))
    script = f"""CREATE TABLE t ({columns});
        SELECT format_type(atttypid, atttypmod) FROM pg_attribute
        WHERE attrelid = 't'::regclass AND attnum > 0 ORDER BY attnum"""
    actual = postgres.client("psql", "-qAt", postgres.create_database(), stdin=script).splitlines()

    for (one, its_type), (other, other_type) in itertools.combinations(zip(SPELLINGS, actual, strict=True), 2):
        assert are_one_type(one, other, "postgres") == (its_type == other_type), (one, other)

import pytest

from headwater.model.column_types import can_stand_for


@pytest.mark.parametrize(
    ("scheme", "program", "fitting", "others"),
    [
        ("postgres", "int64", ["bigint", "int4", "serial", "numeric(9,0)"], ["text", "real", "money", "integer[]"]),
        ("postgres", "UInt8", ["smallint"], ["boolean", "numeric(9,2)"]),
        ("postgres", "float64", ["double precision", "numeric(9,2)"], ["bigint", "text"]),
        ("postgres", "str", ["text", "character varying(9)", "uuid", "order_status", "jsonb"], ["bigint", "date"]),
        ("postgres", "string[pyarrow]", ["character(2)"], ["bytea", "text[]"]),
        ("postgres", "object", ["bigint", "text[]"], []),
        ("postgres", "category", ["bigint", "text"], []),
        ("postgres", "list[int]", ["integer[]", "jsonb"], ["integer"]),
        ("postgres", "datetime64[ns]", ["timestamp(3) without time zone", "date"], ["timestamp(3) with time zone"]),
        ("postgres", "datetime64[ns, UTC]", ["timestamptz"], ["timestamp without time zone", "text"]),
        ("postgres", "timestamp[us, tz=UTC][pyarrow]", ["timestamptz"], ["timestamp without time zone"]),
        ("postgres", "Datetime(time_unit='us', time_zone=None)", ["timestamp"], ["timestamptz"]),
        ("postgres", "datetime", ["timestamptz", "timestamp without time zone"], ["interval"]),
        ("postgres", "timedelta64[ns]", ["interval"], ["timestamp"]),
        ("postgres", "Decimal(28, 0)", ["numeric(10,2)"], ["text"]),
        ("mysql", "bool", ["tinyint(1)", "bit(1)"], ["int", "varchar(1)"]),
        ("mysql", "int64", ["int unsigned", "year", "tinyint(1)"], ["longtext"]),
        ("snowflake", "Int64", ["NUMBER(38,0)"], ["NUMBER(38,2)", "VARCHAR"]),
        ("bigquery", "datetime64[ns, UTC]", ["TIMESTAMP"], ["STRING"]),
    ],
)
def test_a_programs_type_stands_for_stored_ones_of_its_kind(scheme, program, fitting, others):
    assert [stored for stored in (*fitting, *others) if can_stand_for(program, stored, scheme)] == fitting
    assert [stored for stored in (*fitting, *others) if can_stand_for(stored, program, scheme)] == fitting


def test_floats_stand_for_integers_among_nulls():
    assert can_stand_for("float64", "integer", "postgres", with_nulls=True)

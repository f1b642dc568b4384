import pytest

from headwater.model.column_types import type_change

# Each type holds every value of those before it, and more.
WIDENING = {
    "postgres": [
        ("smallint", "int4", "bigint"),
        ("numeric(5)", "numeric(10,2)", "numeric(12,4)", "numeric"),
        ("real", "double precision"),
        ("character(5)", "character varying(20)", "varchar(21)", "text"),
        ("char", "char(2)"),
        ("bit(3)", "bit varying(8)", "varbit"),
        ("timestamp(0) with time zone", "timestamptz(3)", "timestamptz"),
        ("time(0)", "time"),
        ("integer[]", "bigint[]"),
        ("varchar(5)[]", "text[]"),
    ],
    "mysql": [
        ("tinyint(4)", "smallint", "mediumint", "int(11)", "bigint(20)"),
        ("tinyint unsigned", "smallint(5) unsigned", "int", "bigint"),
        ("decimal(5,2) unsigned", "decimal(5,2)", "decimal(12,2)"),
        ("float(7,2)", "float", "double"),
        ("char(10)", "varchar(63)", "tinytext", "text", "mediumtext", "longtext"),
        ("varchar(255)", "varchar(16000)", "text"),
        ("binary(16)", "varbinary(32)", "tinyblob", "blob", "longblob"),
        ("datetime", "datetime(6)"),
        ("enum('a,b','c)')", "enum('new','a,b','c)')"),
        ("set('it''s')", "set('it''s','x')"),
    ],
    "mssql": [
        ("tinyint", "smallint", "int", "bigint"),
        ("decimal(9,0)", "decimal", "numeric(38,4)"),
        ("float(24)", "float"),
        ("varchar", "varchar(50)", "nvarchar(50)", "nvarchar(4000)", "nvarchar(max)"),
        ("varchar(8000)", "varchar(MAX)", "ntext"),
        ("binary(4)", "varbinary(8)", "varbinary(max)"),
        ("smalldatetime", "datetime", "datetime2(3)", "datetime2"),
        ("smallmoney", "money"),
    ],
}
EITHER_WAY = [
    ("postgres", "numeric(10,2)", "numeric(10,4)", "narrowed"),
    ("postgres", "text", "character varying", "widened"),
    ("postgres", "integer", "text", "changed"),
    ("postgres", "integer", "numeric", "changed"),
    ("postgres", "numeric", "double precision", "changed"),
    ("postgres", "timestamp", "timestamptz", "changed"),
    ("postgres", "date", "timestamp", "changed"),
    ("postgres", "text", "text[]", "changed"),
    ("postgres", "json", "jsonb", "changed"),
    ("postgres", "mood", "feeling", "changed"),
    ("postgres", "geometry(Point,4326)", "geometry(Polygon,4326)", "changed"),
    ("postgres", "int4", "integer", None),
    ("mysql", "int", "int unsigned", "narrowed"),
    ("mysql", "varchar(100)", "tinytext", "narrowed"),
    ("mysql", "enum('a','b')", "enum('A','b')", "narrowed"),
    ("mysql", "enum('a b')", "enum('ab')", "narrowed"),
    ("mysql", "enum('a')", "set('a')", "changed"),
    ("mysql", "datetime", "timestamp", "changed"),
    ("mysql", "text", "blob", "changed"),
    ("mysql", "int(11)", "int", None),
    ("mysql", "int(10) unsigned zerofill", "INTEGER UNSIGNED", None),
    ("mysql", "boolean", "tinyint(1)", None),
    ("mysql", "decimal", "decimal(10,0)", None),
    ("mysql", "year(4)", "year", None),
    ("mysql", "ENUM('a', 'b')", "enum('a','b')", None),
    ("mssql", "varchar(8000)", "nvarchar(4000)", "narrowed"),
    ("mssql", "datetime", "datetime2(0)", "narrowed"),
    ("mssql", "datetime2", "datetimeoffset", "changed"),
    ("mssql", "datetime2", "datetime2(7)", None),
    ("mssql", "float(53)", "float", None),
    ("kafka", "int", "bigint", "changed"),
]


@pytest.mark.parametrize(("scheme", "chain"), [(scheme, chain) for scheme in WIDENING for chain in WIDENING[scheme]])
def test_widening_and_narrowing(scheme, chain):
    for index, narrow in enumerate(chain):
        for wide in chain[index + 1 :]:
            assert type_change(narrow, wide, scheme) == "widened"
            assert type_change(wide, narrow, scheme) == "narrowed"


@pytest.mark.parametrize(("scheme", "one", "other", "expected"), EITHER_WAY)
def test_the_same_in_both_directions(scheme, one, other, expected):
    assert type_change(one, other, scheme) == expected
    assert type_change(other, one, scheme) == expected


def test_padding_values_changes_them():
    assert type_change("varchar(5)", "char(9)", "postgres") == "changed"
    assert type_change("varbinary(5)", "binary(9)", "mysql") == "changed"

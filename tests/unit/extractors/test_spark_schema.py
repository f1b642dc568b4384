import json

import pytest
from pyspark.sql import types as t

URI = "s3://lake/orders"
LINE = t.StructType().add("sku", t.StringType(), False).add("price", t.DecimalType(9, 2))
ORDERS = (
    t.StructType()
    .add("id", t.LongType(), False, {"comment": "The order's number."})
    .add("at", t.TimestampNTZType())
    .add("lines", t.ArrayType(LINE, containsNull=False))
    .add("by.shop", t.MapType(t.StringType(), t.ArrayType(LINE)))
    .add("code", t.StringType(), metadata={"__CHAR_VARCHAR_TYPE_STRING": "varchar(3)", "CURRENT_DEFAULT": "'EUR'"})
)


@pytest.fixture
def run(cli, tmp_path):
    def run(verb, *schemas, flags=()):
        files = [tmp_path / f"{number}.json" for number in range(len(schemas))]
        for file, schema in zip(files, schemas, strict=True):
            file.write_text(json.dumps(schema.jsonValue() if isinstance(schema, t.DataType) else schema, indent=1))
        return cli(verb, "spark-schema", "--uri", URI, "--files", *files, *flags)

    return run


def stored(cli):
    return {column["name"]: column for column in cli.json("show", URI)["schema"]["columns"]}


def struct(*fields):
    return {"type": "struct", "fields": list(fields)}


def test_nested_fields_become_columns(cli, run):
    assert run("register", ORDERS).code == 0
    found = stored(cli)
    assert [(name, column["type"], column["nullable"]) for name, column in found.items()] == [
        ("id", "bigint", False),
        ("at", "timestamp_ntz", True),
        ("lines", "array<struct>", True),
        ("lines[].sku", "string", False),
        ("lines[].price", "decimal(9,2)", True),
        ('"by.shop"', "map<string,array<struct>>", True),
        ('"by.shop"{}[].sku', "string", False),
        ('"by.shop"{}[].price', "decimal(9,2)", True),
        ("code", "varchar(3)", True),
    ]
    assert found["id"]["description"] == "The order's number."
    assert found["lines"]["checks"] == ["each item: not null"]
    assert found["code"]["default"] == "'EUR'"


def test_a_dry_run_and_manifests_store_nothing(cli, run):
    assert run("register", ORDERS, flags=["--dry-run"]).code == 0
    workspace = "apiVersion: headwater.dev/v1alpha1\nkind: Workspace\nmetadata: {name: default}\n---\n"
    manifests = run("register", ORDERS, flags=["-o", "yaml"]).out
    assert "lines[].sku" in manifests
    cli.ok("validate", "-f", "-", stdin=workspace + manifests)
    assert cli.uris() == []


def test_a_user_defined_type_is_read_as_stored_and_its_class_is_not_imported(cli, run):
    point = {"type": "udt", "pyClass": "no_such_module.Point", "sqlType": struct({"name": "x", "type": "double"})}
    assert run("register", struct({"name": "at", "type": point})).code == 0
    assert list(stored(cli)) == ["at", "at.x"]


def test_several_files_are_merged(cli, run):
    first = t.StructType().add("id", t.LongType(), False).add("line", LINE, False)
    second = t.StructType().add("line", t.StructType().add("vat", t.FloatType(), False), False)
    assert run("register", first, second).code == 0
    nullable = {name: column["nullable"] for name, column in stored(cli).items()}
    assert nullable == {"id": True, "line": False, "line.sku": True, "line.price": True, "line.vat": True}
    clash = run("register", first, t.StructType().add("id", t.StringType()))
    assert clash.code == 1
    assert "field id: it is string here and bigint in another file" in clash.err


def test_a_check_tells_a_wider_type_from_a_dropped_field(run):
    run("register", t.StructType().add("n", t.IntegerType()).add("lines", t.ArrayType(LINE)))
    later = t.StructType().add("n", t.LongType()).add("lines", t.ArrayType(t.StructType(LINE.fields[:1])))
    result = run("check", later, flags=["-o", "json"])
    changes = [(change["kind"], change["column"]) for change in json.loads(result.out)["changes"]]
    assert result.code == 1
    assert changes == [("column-dropped", "lines[].price"), ("type-widened", "n")]


@pytest.mark.parametrize(
    "holding",
    [
        lambda nulls: t.ArrayType(t.LongType(), nulls),
        lambda nulls: t.MapType(t.StringType(), t.LongType(), nulls),
        lambda nulls: t.MapType(t.StringType(), t.ArrayType(t.LongType(), nulls)),
    ],
)
def test_a_collection_that_may_now_hold_nulls_breaks(run, holding):
    run("register", t.StructType().add("a", holding(False)).add("b", holding(True)))
    result = run("check", t.StructType().add("a", holding(True)).add("b", holding(False)), flags=["-o", "json"])
    changes = [(change["kind"], change["column"]) for change in json.loads(result.out)["changes"]]
    assert result.code == 1
    assert changes == [("not-null-lifted", "a"), ("checks-changed", "b")]


def test_types_are_read_as_spark_has_written_them(cli, run):
    codes = t.StructField("codes", t.ArrayType(t.StringType()), True, {"__CHAR_VARCHAR_TYPE_STRING": "array<char(2)>"})
    assert run("register", struct({"name": "nothing", "type": "null"}, codes.jsonValue())).code == 0
    assert [column["type"] for column in stored(cli).values()] == ["void", "array<char(2)>"]


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ([], "it is no StructType"),
        (
            struct({"name": "a", "type": struct({"name": "b", "type": "text"})}),
            '0.json:10: field a.b: pyspark cannot read the type "text"',
        ),
        (struct({"name": "a", "type": "int"}), 'such as "integer"'),
        (struct({"name": "a", "type": "long", "metadata": {"__COLLATIONS": 3}}), "with these __COLLATIONS"),
        (struct({"name": "a"}), "field a: pyspark cannot read the type null"),
        (struct({"name": "a", "type": {"type": "array"}}), "the array lacks elementType"),
        (struct({"name": "a", "type": "long", "nullable": "false"}), "nullable must be true or false"),
        (struct({"name": "a", "type": "long"}, {"name": "a", "type": "long"}), "listed twice"),
    ],
)
def test_a_fault_is_named(run, schema, message):
    result = run("register", schema)
    assert result.code == 1, result
    assert message in result.err, result

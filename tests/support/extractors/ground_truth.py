"""What PostgreSQL itself says about a database, asked in other words than the extractor's."""

import contextlib
import json

import psycopg2

_SUB_TYPES = {"table": "Table", "partitioned": "PartitionedTable", "view": "View", "matview": "MaterializedView"}


def assert_matches_expected(assets, expected_file, database_uri):
    relations = json.loads(expected_file.read_text())["relations"]
    expected = {
        f"{database_uri}.{name}": (_SUB_TYPES[relation["kind"]], relation["columns"])
        for name, relation in relations.items()
        if relation["kind"] != "partition"
    }
    assert {
        asset["uri"]: (asset["subType"], [column["name"] for column in asset["schema"]["columns"]]) for asset in assets
    } == expected


def assert_matches_pg_catalog(assets, url, database_uri):
    assert assets
    with contextlib.closing(psycopg2.connect(url)) as connection:
        cursor = connection.cursor()
        for asset in assets:
            table, schema = asset["uri"].removeprefix(f"{database_uri}."), asset["schema"]
            cursor.execute(
                """SELECT attname, format_type(atttypid, atttypmod), NOT attnotnull, pg_get_expr(adbin, adrelid)
                   FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
                   WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum""",
                [table],
            )
            assert [(c["name"], c["type"], c["nullable"], c["default"]) for c in schema["columns"]] == cursor.fetchall()

            cursor.execute(
                """SELECT pg_get_constraintdef(oid) FROM pg_constraint
                   WHERE conrelid = %s::regclass AND contype IN ('p', 'f')""",
                [table],
            )
            keys = sorted(definition.split(" ON ")[0] for (definition,) in cursor.fetchall())
            assert sorted(_key_definitions(schema, database_uri)) == keys


def _key_definitions(schema, database_uri):
    if schema["primaryKey"]:
        yield f"PRIMARY KEY ({', '.join(schema['primaryKey'])})"
    for key in schema["foreignKeys"]:
        other = key["references"].removeprefix(f"{database_uri}.public.")
        yield f"FOREIGN KEY ({', '.join(key['columns'])}) REFERENCES {other}({', '.join(key['referencedColumns'])})"

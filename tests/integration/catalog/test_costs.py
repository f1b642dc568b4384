"""A write costs what it changes and a query what it returns. Costs are counted here, not timed."""

import re

from headwater.catalog.db.migrations import VERSION_TABLE
from headwater.catalog.lineage.assets import lineage
from headwater.catalog.query.assets import count_workspace, list_assets
from headwater.catalog.write.replace import Write
from headwater.model.declaration import Declaration
from headwater.model.uri import parse_uri
from tests.support.catalog import declarer, link, proxy, schema


def tables(count, first_type="integer"):
    types = [first_type, *["integer"] * (count - 1)]
    return [
        {"uri": f"x:t.{number}", "schema": schema(f"id {each}", complete=True)} for number, each in enumerate(types)
    ]


def test_one_changed_column_rewrites_one_asset_and_adds_one_history_entry(catalog):
    catalog.declare(proxy(), assets=tables(200))
    before = catalog.rows()
    with catalog.recording() as sent:
        catalog.declare(proxy(), assets=tables(200, first_type="bigint"))

    changed = {
        name: len(set(rows) - set(before[name])) for name, rows in catalog.rows().items() if rows != before[name]
    }
    assert changed == {"assets": 1, "statements": 1, "declarers": 1, "history": 1}
    writes = [parameters for statement, parameters in sent if statement.startswith(("INSERT", "UPDATE", "DELETE"))]
    assert len(writes) == 4
    assert not any(isinstance(parameters, list) for parameters in writes)


def test_a_batch_takes_as_many_queries_as_two_writes(catalog):
    def queries(numbers):
        with catalog.recording() as sent:
            catalog.write(*(Write(declarer(str(n)), Declaration(assets=[{"uri": f"x:{n}"}])) for n in numbers))
        return len(sent)

    assert queries(range(2)) == queries(range(2, 200))


def test_no_write_or_query_scans_a_table(catalog):
    catalog.declare(proxy(), assets=tables(50))
    with catalog.recording() as sent:
        catalog.connect(link(), ("x:t.1", "x:new"), ("x:new", "x:t.*"))
        catalog.describe(declarer("one"), "x:t.1")
        catalog.show("x:t.1")
        catalog.history("x:t.1")
        catalog.ask(lineage, parse_uri("x:t.1"), ["upstream", "downstream"], depth=3)
        catalog.ask(count_workspace, "shop/shop")
        for filters in ({"workspace": "shop/shop"}, {"placeholders": True}, {"after": "x:t.1"}):
            catalog.ask(list_assets, limit=5, **filters)
        catalog.describe(declarer("renamed"), "x:new", previousUris=["x:old"])
        catalog.declare(declarer("alias", kind="Source"), sources=[{"uri": "x:t", "aliases": ["x:u"]}])
        catalog.connect(link("old"), ("x:old", "x:u.1"))
        catalog.retract(declarer("renamed"))
        catalog.retract(link())

    queries = [each for each in sent if each[0].startswith("SELECT") and "FROM" in each[0]]
    queries = [each for each in queries if VERSION_TABLE not in each[0]]  # It has one row.
    assert len(queries) > 30
    with catalog.database.reading() as connection:
        if not catalog.database.is_sqlite:
            connection.exec_driver_sql("SET LOCAL enable_seqscan = off")  # Then it scans only if no index will do.
        explain = "EXPLAIN QUERY PLAN " if catalog.database.is_sqlite else "EXPLAIN "
        for statement, parameters in queries:
            plan = [row[-1] for row in connection.exec_driver_sql(explain + statement, parameters)]
            scans = [
                step for step in plan if "Seq Scan" in step or re.match(r"SCAN (?!CONSTANT|\w+ VIRTUAL TABLE)", step)
            ]
            assert not scans, statement

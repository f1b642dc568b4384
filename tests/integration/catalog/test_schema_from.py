import itertools

from tests.support.catalog import declarer, proxy, schema, stating

ORDER = "protobuf://github.com/acme/shop/order.proto:shop.Order"
TOPIC = "kafka://broker:9092/orders"
PROTOS = proxy("protos", "schemas")


def message(*columns, uri=ORDER, **more):
    return stating(PROTOS, assets=[{"uri": uri, "schema": schema(*columns, complete=True), **more}])


def topic(uri=TOPIC, source=ORDER, **more):
    return stating(declarer(uri), assets=[{"uri": uri, "schemaFrom": source, **more}])


def columns(catalog, uri=TOPIC):
    found = catalog.show(uri).schema_
    return [(column.name, column.type, *column.tags) for column in found.columns] if found else None


def mapped(catalog):
    return [(edge.from_, edge.to, [mapping.to for mapping in edge.columns]) for edge in catalog.export().edges]


def test_a_topic_follows_its_schema_and_loses_it_with_it(catalog):
    catalog.write(topic(schema=schema({"name": "email", "tags": ["pii"]})))
    assert [str(drift) for drift in catalog.show(TOPIC).drift] == [
        f"{declarer(TOPIC).key} takes its schema from {ORDER}, which has none of its own in the catalog"
    ]

    catalog.write(message("id int64", "email string"))
    assert (columns(catalog), catalog.show(TOPIC).drift) == ([("id", "int64"), ("email", "string", "pii")], [])
    assert mapped(catalog) == [(ORDER, TOPIC, ["email", "id"])]

    catalog.write(message("id string"))
    assert (columns(catalog), mapped(catalog)) == ([("id", "string")], [(ORDER, TOPIC, ["id"])])
    assert [(drift.column, drift.field) for drift in catalog.show(TOPIC).drift] == [("email", "exists")]
    assert {change.declarer for change in catalog.history(TOPIC)[:2]} == {PROTOS.key}

    catalog.retract(PROTOS)
    assert (columns(catalog), mapped(catalog)) == ([("email", None, "pii")], [(ORDER, TOPIC, [])])


def test_order_and_batching_do_not_matter_and_a_repeat_writes_nothing(new_catalog):
    writes, exports = [topic(), message("id int64")], []
    for order, together in itertools.product(itertools.permutations(writes), (True, False)):
        catalog = new_catalog()
        results = catalog.write(*order) if together else [catalog.write(write)[0] for write in order]
        if together:
            assets = [entry for result in results for key, entry in result.entries.items() if key.kind == "asset"]
            assert [asset.schema_.complete for asset in assets] == [True, True]
            assert ([result.drift for result in results], columns(catalog)) == ([[], []], [("id", "int64")])
        exports.append([catalog.rows()[table] for table in ("assets", "edges")])
        assert [result.changes + result.propagated for result in catalog.write(*order)] == [[], []]
    assert exports == [exports[0]] * 4


def test_a_copied_schema_is_not_copied_on(catalog):
    catalog.write(message("id int64"), topic(), topic("x:mirror", TOPIC))
    assert (columns(catalog, "x:mirror"), catalog.show("x:mirror").drift[0].field) == (None, "schemaFrom")
    catalog.describe(declarer(TOPIC), TOPIC, schema=schema("id text"))
    assert columns(catalog, "x:mirror") == [("id", "text")]


def test_it_follows_a_schema_that_was_renamed(catalog):
    moved = ORDER.replace("order.proto", "v1/order.proto")
    catalog.write(message("id int64"), topic())
    catalog.write(message("id int64", "note string", uri=moved))
    catalog.describe(declarer("moved", "schemas"), moved, previousUris=[ORDER])
    assert (catalog.show(TOPIC).schema_from, mapped(catalog)) == (moved, [(moved, TOPIC, ["id", "note"])])
    assert columns(catalog) == [("id", "int64"), ("note", "string")]


def test_a_schema_that_was_deleted_by_hand_leaves_its_dependents_too(catalog):
    catalog.write(message("id int64"), topic())
    catalog.execute(f"DELETE FROM statements WHERE declarer = '{PROTOS.key}'")
    catalog.remove_dangling_entries()
    assert columns(catalog) is None

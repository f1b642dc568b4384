import itertools

from headwater.catalog.write.repair import remove_strays
from headwater.catalog.write.replace import Write
from headwater.model.declaration import Declaration
from tests.support.catalog import declarer, proxy, schema

ORDER = "protobuf://github.com/acme/shop/order.proto:shop.Order"
TOPIC = "kafka://broker:9092/orders"
PROTOS = proxy("protos", "schemas")


def message(*columns, uri=ORDER, **more):
    return Write(PROTOS, Declaration(assets=[{"uri": uri, "schema": schema(*columns, complete=True), **more}]))


def topic(uri=TOPIC, lender=ORDER, **more):
    return Write(declarer(uri), Declaration(assets=[{"uri": uri, "schemaFrom": lender, **more}]))


def columns(catalog, uri=TOPIC):
    found = catalog.show(uri).schema_
    return [(column.name, column.type, *column.tags) for column in found.columns] if found else None


def mapped(catalog):
    return [(edge.from_, edge.to, [each.to for each in edge.columns]) for edge in catalog.export().edges]


def test_a_topic_follows_its_schema_and_loses_it_with_it(catalog):
    catalog.write(topic(schema=schema({"name": "email", "tags": ["pii"]})))
    assert [str(each) for each in catalog.show(TOPIC).drift] == [
        f"{declarer(TOPIC).key} takes its schema from {ORDER}, which has none of its own in the catalog"
    ]

    catalog.write(message("id int64", "email string"))
    assert (columns(catalog), catalog.show(TOPIC).drift) == ([("id", "int64"), ("email", "string", "pii")], [])
    assert mapped(catalog) == [(ORDER, TOPIC, ["email", "id"])]

    catalog.write(message("id string"))
    assert (columns(catalog), mapped(catalog)) == ([("id", "string")], [(ORDER, TOPIC, ["id"])])
    assert [(each.column, each.field) for each in catalog.show(TOPIC).drift] == [("email", "exists")]
    assert {each.declarer for each in catalog.history(TOPIC)[:2]} == {PROTOS.key}

    catalog.retract(PROTOS)
    assert (columns(catalog), mapped(catalog)) == ([("email", None, "pii")], [(ORDER, TOPIC, [])])


def test_order_and_batching_do_not_matter_and_a_repeat_writes_nothing(new_catalog):
    writes, exports = [topic(), message("id int64")], []
    for order, together in itertools.product(itertools.permutations(writes), (True, False)):
        catalog = new_catalog()
        results = catalog.write(*order) if together else [catalog.write(each)[0] for each in order]
        if together:
            assert all(entry.schema_ for each in results for key, entry in each.entries.items() if key.kind == "asset")
        exports.append([catalog.rows()[table] for table in ("assets", "edges")])
        assert not any(each.changes or each.moves for each in catalog.write(*order))
    assert all(each == exports[0] for each in exports)


def test_a_borrowed_schema_is_not_lent_on(catalog):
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


def test_a_schema_that_was_deleted_by_hand_is_given_back(catalog):
    catalog.write(message("id int64"), topic())
    catalog.execute(f"DELETE FROM statements WHERE declarer = '{PROTOS.key}'")
    with catalog.database.writing() as connection:
        remove_strays(connection)
    assert columns(catalog) is None

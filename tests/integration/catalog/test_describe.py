from tests.support.catalog import ORDERS, declarer, edge, link, proxy, scan, schema

MAX_DEPTH = 20  # Of inherited tags.


def tagged(name, *tags):
    return {"name": name, "tags": list(tags)}


def inherited(asset):
    return [f"{tag.column}: {tag.tag} from {tag.from_uri}.{tag.from_column}" for tag in asset.inherited.tags]


def test_each_fact_names_the_declarer_that_supplied_it(catalog):
    db, docs, privacy = proxy(), declarer("docs"), declarer("notes", "privacy", annotates=True)
    columns = [{"name": "id", "type": "integer", "description": "Key"}, {"name": "email", "type": "text"}]
    catalog.describe(db, description="Comment", type="Dataset", schema=schema(*columns, complete=True))
    documented = {"name": "EMAIL", "type": "text", "description": "Buyer"}
    catalog.describe(docs, description="Orders", tags=["gold"], schema=schema(documented))
    catalog.describe(privacy, owners=["dpo"], tags=["gold", "gdpr"], schema=schema(tagged("email", "pii")))
    catalog.describe(declarer("loser"), description="Orders", display_name="In conflict")

    assert catalog.show().stated_by.compact_dict() == {
        "type": db.key,
        "description": docs.key,
        "owners": privacy.key,
        "tags": {"gold": docs.key, "gdpr": privacy.key},
        "schema": [db.key],
        "columns": {
            "id": {"type": db.key, "description": db.key},
            "email": {"type": db.key, "description": docs.key, "tags": {"pii": privacy.key}},
        },
    }

    catalog.describe(scan(), schema=schema("id integer", complete=True))
    stated = catalog.show().stated_by
    assert (stated.schema_, stated.columns["id"].compact_dict()) == ([scan().key], {"type": scan().key})
    catalog.retract(scan())
    catalog.retract(db)
    stated = catalog.show().stated_by
    assert (stated.schema_, stated.type) == ([docs.key, privacy.key], None)


def test_tags_are_inherited_only_where_values_certainly_flow(catalog):
    columns = [tagged("email", "pii"), tagged("ssn", "secret"), "address", tagged("address.city", "geo")]
    catalog.describe(proxy(), "x:a", schema=schema(*columns))
    catalog.describe(declarer("job"), "x:job", type="Pipeline")
    catalog.describe(declarer("unmapped"), "x:unmapped", schema=schema(tagged("contact", "guess")))
    stated = [
        edge("x:a", "x:b", "email>mail", "address>home", indirectColumns=[{"from": "ssn"}]),
        edge("x:b", "x:c", "mail>contact", "home>home", "other>plain"),
        *(edge(*ends) for ends in (("x:b", "x:job"), ("x:job", "x:c"), ("x:unmapped", "x:b"))),
    ]
    catalog.declare(link(), edges=stated)
    asset = catalog.show("x:c")
    assert inherited(asset) == ["contact: pii from x:a.email", "home: geo from x:a.address.city"]
    assert asset.inherited.unknown_from == ["x:unmapped"]
    assert not asset.inherited.truncated


def test_inheritance_costs_queries_by_depth_and_says_where_it_stops(catalog):
    def queries(columns, depth):
        names = [f"c{n}" for n in range(columns)]
        chain = [edge(f"x:{n + 1}", f"x:{n}", *(f"{name}>{name}" for name in names)) for n in range(depth)]
        origin = {"uri": f"x:{depth}", "schema": schema(*(tagged(name, "pii") for name in names))}
        catalog.declare(proxy(), assets=[origin], edges=chain)
        with catalog.recording() as sent:
            found = catalog.show("x:0").inherited
        return len(sent), len(found.tags), found.truncated

    narrow, wide = queries(1, 3), queries(40, 3)
    assert narrow[0] == wide[0]
    assert narrow[1:] == (1, False)
    assert wide[1:] == (40, False)
    assert queries(1, MAX_DEPTH)[1:] == (1, False)
    assert queries(1, MAX_DEPTH + 5)[1:] == (0, True)


def test_a_mapping_of_a_column_that_a_complete_schema_lacks_is_pointed_out(catalog):
    stated = [
        edge(ORDERS, "x:b", "TOTAL>a", "totl>b", "data.field>c"),
        edge("x:a", ORDERS, "z>gone"),
        edge("postgres://db/shop.*", "x:all", "elsewhere>a"),
    ]
    catalog.declare(link(), edges=stated)
    catalog.describe(proxy(), schema=schema("total", "data"))
    assert catalog.show().unknown_columns == []
    catalog.describe(proxy(), schema=schema("total", "data", complete=True))
    assert [
        (unknown.column, unknown.near_miss, unknown.to, unknown.declarers) for unknown in catalog.show().unknown_columns
    ] == [("gone", None, ORDERS, [link().key]), ("totl", "total", "x:b", [link().key])]

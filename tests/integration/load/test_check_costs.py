"""A check costs what has changed, and still tells what happens to an asset that has not."""

import pytest

from tests.support.catalog import proxy, scan, schema
from tests.support.load.checks import count_built_assets
from tests.support.load.requests import Service, run

pytestmark = pytest.mark.parametrize("new_catalog_url", ["sqlite"], indirect=True)

SHOP = "postgres://db:5432/shop"


def table(name, *columns, **more):
    return {"uri": f"{SHOP}.public.{name}", "schema": schema(*columns, complete=True, **more)}


def check(catalog, assets, *, room=None, **declaration):
    service, responses = Service(catalog), []
    if room:
        service.capacity.large.size = room
    request = {"replaces": proxy().identity, "selection": {"production": SHOP}}

    async def send():
        body = request | {"declaration": {"assets": assets, **declaration}}
        responses.append(await service.client().post("/checks", json=body))

    run(send())
    return responses[0]


def kinds(response):
    return [(change["asset"].rpartition(".")[2], change["kind"]) for change in response.json()["changes"]]


def test_only_the_stored_tables_that_differ_and_are_compared_are_built(catalog, monkeypatch):
    tables = [table(f"t{number}", "id bigint", "note text") for number in range(10)]
    catalog.declare(proxy(), assets=tables)
    catalog.declare(scan(), assets=[one | {"description": "Live"} for one in tables])
    built = count_built_assets(monkeypatch)
    assert kinds(check(catalog, [table("t0", "id bigint"), *tables[1:]])) == [("t0", "column-dropped")]
    assert built == {tables[0]["uri"]: 1}


def test_a_check_is_refused_for_what_differs_and_not_for_the_size_of_the_baseline(catalog):
    def tables(type):
        return [table(f"t{number}", *(f"c{n} {type}" for n in range(20))) for number in range(20)]

    catalog.declare(proxy(), assets=tables("text"))
    described = [one | {"description": "New"} for one in tables("text")]
    assert check(catalog, described, room=1_000_000).json()["summary"] == "Passed: 20 harmless changes."
    refused = check(catalog, tables("uuid"), room=1_000_000)
    assert refused.status_code == 413
    assert "above all for what differs from the catalog" in refused.json()["detail"]


def test_an_unchanged_table_loses_a_reader_who_leaves_a_role(catalog):
    orders = table("orders", "id bigint") | {"grants": [{"principal": "analyst", "privileges": ["read"]}]}
    roles = [{"name": "ada"}, {"name": "analyst", "members": [{"name": "ada"}]}]
    catalog.declare(proxy(), assets=[orders], role_sets=[{"uri": SHOP, "roles": roles}])
    response = check(catalog, [orders], roleSets=[{"uri": SHOP, "roles": [{"name": "ada"}, {"name": "analyst"}]}])
    assert kinds(response) == [("orders", "grant-revoked")]


def test_an_unchanged_key_does_not_follow_a_renamed_table(catalog):
    key = {"columns": ["id"], "references": f"{SHOP}.public.client"}
    orders = table("orders", "id bigint", foreignKeys=[key])
    catalog.declare(proxy(), assets=[orders, table("client", "id bigint", "name text")])
    response = check(catalog, [orders, table("clients", "id bigint", "name text")])
    assert kinds(response) == [("client", "asset-dropped"), ("orders", "keys-changed")]


def test_an_equal_asset_whose_code_could_not_be_compared_is_no_all_clear(catalog):
    model = table("model", "id bigint", facts={"expressionChanged": "unreadable"})
    catalog.declare(proxy(), assets=[model])
    assert kinds(check(catalog, [model])) == [("model", "not-compared")]

from concurrent.futures import ThreadPoolExecutor

import pytest

from headwater import UnavailableError
from tests.support.catalog import ORDERS, catalog_at_revision, opened_by_processes, proxy, stating


def test_the_migrations_make_exactly_the_tables_of_a_new_catalog(catalog, new_catalog_url):
    with catalog_at_revision(new_catalog_url(), "head") as migrated:
        assert migrated.differences_from_the_tables() == []
        assert migrated.definitions() == catalog.definitions()
        assert migrated.rows() == catalog.rows()


def test_processes_that_start_together_migrate_once(new_catalog_url):
    with opened_by_processes(new_catalog_url(), 4) as catalog:
        assert catalog.differences_from_the_tables() == []
        assert catalog.uris() == []


def test_a_catalog_from_a_newer_release_is_refused(catalog):
    catalog.set_revision("9999")
    with pytest.raises(UnavailableError, match="newer Headwater"):
        catalog.database.open()
    with pytest.raises(UnavailableError, match="newer Headwater"):
        catalog.describe(proxy())


def test_writers_at_the_same_time_lose_nothing(catalog):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: catalog.describe(proxy(f"p{number}"), tags=[f"t{number}"]), range(24)))
    assert len(catalog.show().tags) == len(catalog.history()) == 24


def test_a_write_that_is_not_committed_leaves_nothing(catalog):
    before = catalog.rows()
    assert catalog.write(stating(proxy(), assets=[{"uri": ORDERS}]), commit=False)[0].changes
    assert catalog.rows() == before


def test_any_text_is_stored_as_it_is(catalog):
    text = "\x00 ' \" %s \\ ; -- 日本語 \U0001f6b2"
    uri = 'postgres://db:5432/shop.public."%_\'; 日本語"'
    catalog.describe(proxy(), uri, description=text, properties={text: text})
    assert (catalog.show(uri).description, catalog.show(uri).properties) == (text, {text: text})


def test_a_catalog_of_the_first_format_opens_whole(new_catalog_url):
    asset = {"key": "x:a", "type": "Dataset", "document": '{"uri": "x:a", "tags": ["kept"]}'}
    change = {"kind": "asset", "subject": "x:a", "action": "created", "declarer": "somebody", "differences": "[]"}
    with catalog_at_revision(new_catalog_url(), "0001") as catalog:
        catalog.insert("assets", [asset])
        catalog.insert("history", [change | {"at": "2026-01-01 00:00:00"}])
        catalog.database.open()
        assert catalog.show("x:a").tags == ["kept"]
        assert catalog.history("x:a")[0].declarer == "somebody"


def test_a_query_by_more_keys_than_sqlite_has_parameters_finds_them_all(catalog):
    awkward = 'postgres://db:5432/shop.public."a\\b,{日本語}"'
    catalog.declare(proxy(), assets=[{"uri": awkward}, {"uri": ORDERS}])
    missing = [f"x:{number}" for number in range(40_000)]
    assert [asset.uri for asset in catalog.assets(*missing, ORDERS, awkward)] == [awkward, ORDERS]

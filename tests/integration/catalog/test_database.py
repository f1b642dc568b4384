import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from dev.shell import free_port
from headwater.catalog.db import migrations, tables
from headwater.catalog.db.engine import Database
from headwater.catalog.write.replace import Write, replace_declarations
from headwater.client import ApiClient
from headwater.model.declaration import Declaration
from headwater.model.errors import CatalogUnavailableError, UsageError
from tests.support.catalog import ORDERS, Catalog, proxy


def test_the_migrations_make_exactly_the_tables(catalog):
    with catalog.database.reading() as connection:
        options = {
            "version_table": migrations.VERSION_TABLE,
            # Each engine's own text index, which tables.py cannot describe.
            "include_name": lambda name, *_: not (name or "").startswith("search_tokens"),
        }
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, tables.metadata) == []


def test_processes_that_start_together_migrate_once(new_catalog_url):
    url = new_catalog_url()
    script = f"from headwater.client import Client; Client({url!r}).export()"
    with ProcessPoolExecutor(4, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(exec, [script] * 4))
    with ApiClient(url) as client:
        assert client.export().assets == []


def test_a_catalog_from_a_newer_release_is_refused(catalog):
    catalog.execute(f"UPDATE {migrations.VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(CatalogUnavailableError, match="newer Headwater"):
        catalog.database.open()
    with pytest.raises(CatalogUnavailableError, match="newer Headwater"):
        catalog.describe(proxy())


def test_writers_at_the_same_time_lose_nothing(catalog):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: catalog.describe(proxy(f"p{number}"), tags=[f"t{number}"]), range(24)))
    assert len(catalog.show().tags) == len(catalog.history()) == 24


def test_a_write_that_is_not_committed_leaves_nothing(catalog):
    before = catalog.rows()
    with catalog.database.writing(commit=False) as connection:
        assert replace_declarations(connection, [Write(proxy(), Declaration(assets=[{"uri": ORDERS}]))])[0].changes
    assert catalog.rows() == before


def test_any_text_is_stored_as_it_is(catalog):
    text = "\x00 ' \" %s \\ ; -- 日本語 \U0001f6b2"
    uri = 'postgres://db:5432/shop.public."%_\'; 日本語"'
    catalog.describe(proxy(), uri, description=text, properties={text: text})
    assert (catalog.show(uri).description, catalog.show(uri).properties) == (text, {text: text})


def test_an_unreachable_database_is_reported_without_its_password():
    with pytest.raises(CatalogUnavailableError, match="refused") as failure:
        Database(f"postgresql://app:hunter2@127.0.0.1:{free_port()}/catalog").open()
    assert "hunter2" not in str(failure.value)


@pytest.mark.parametrize("url", ["catalog.db", "sqlite://catalog.db", "mysql://db/x", "postgresql://a:b@hunter2@db/x"])
def test_a_url_that_names_no_catalog_is_wrong_usage(url):
    with pytest.raises(UsageError, match="sqlite:///FILE"):
        Database(url)


def test_a_catalog_of_the_first_format_opens_whole(new_catalog_url):
    catalog = Catalog(Database(new_catalog_url()))
    catalog.database.migrate("0001")
    catalog.execute(
        """INSERT INTO assets (key, type, document) VALUES ('x:a', 'Dataset', '{"uri": "x:a", "tags": ["kept"]}')""",
        """INSERT INTO history (at, kind, subject, action, declarer, differences)
           VALUES ('2026-01-01 00:00:00', 'asset', 'x:a', 'created', 'somebody', '[]')""",
    )
    catalog.database.open()
    assert (catalog.show("x:a").tags, catalog.history("x:a")[0].declarer) == (["kept"], "somebody")
    catalog.database.close()

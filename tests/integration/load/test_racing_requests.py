"""Writes that meet on PostgreSQL: none is split, and those that must wait keep no other waiting."""

from tests.support.catalog import declarer, proxy, stating
from tests.support.load.writers import before_first_lock, long_kept_waiting, on_postgres
from tests.support.server import app_client

pytestmark = on_postgres


def test_more_waiting_writes_than_connections_keep_no_other_out(catalog, monkeypatch):
    notes = [stating(declarer(f"n{number}", annotates=True), assets=[{"uri": "x:held"}]) for number in range(12)]
    with long_kept_waiting(catalog, monkeypatch, stating(proxy(), assets=[{"uri": "x:held"}]), notes):
        catalog.describe(declarer("free"), "x:free")
        assert catalog.uris() == ["x:free"]
    assert len(catalog.show("x:held").declarers) == 13


def test_a_retraction_leaves_no_half_of_a_batch(new_catalog_url):
    with app_client(new_catalog_url(migrated=True), in_process=True) as client:

        def register(*names):
            parts = [
                {"workspace": "shop", "type": "test", "name": name, "declaration": {"assets": [{"uri": f"x:{name}"}]}}
                for name in names
            ]
            client.post("/api/v1/registrations/batch", json={"registrations": parts}).raise_for_status()

        register("old")
        with before_first_lock(lambda: register("old", "new")):
            client.post("/api/v1/retractions", json={"workspace": "shop"}).raise_for_status()
        assert client.get("/api/v1/assets").json()["assets"] == []

"""OpenLineage events in the catalog."""

import itertools

from tests.support.catalog import declarer, link
from tests.support.catalog_state import send_together
from tests.support.extractors.openlineage import JOB, at, dataset, event, read, send

TABLE, PATH = "hive://metastore:9083/shop.orders", "s3://lake/orders"
LINKED = dataset(
    "orders", symlinks={"identifiers": [{"namespace": "hive://metastore:9083", "name": "shop.orders", "type": "TABLE"}]}
)


def test_a_run_like_the_last_only_confirms_it(catalog):
    send(catalog, event(inputs=["a"], outputs=["b"]))
    before = catalog.rows()
    with catalog.recording() as sent:
        assert send(catalog, event("COMPLETE", 5, "2", ["a"], ["b"])) == []
    assert {name for name, rows in catalog.rows().items() if rows != before[name]} == {"declarers", "job_runs"}
    assert len([statement for statement, _ in sent if "job_runs" in statement or "declarers" in statement]) == 4
    assert not any("statements" in statement for statement, _ in sent)


def test_a_date_that_a_release_stored_freezes_nothing(catalog):
    send(catalog, event("COMPLETE", 1, "1", ["a"], ["x"]))
    frozen = read(event("COMPLETE", 0, "2", ["b"], ["y"]) | {"eventTime": "2099-01-01T00:00:00Z"}).run
    key = f"OpenLineage/etl/{JOB}"
    catalog.insert("job_runs", [frozen._asdict() | {"key": f"{key} {frozen.id}", "declarer": key}])
    send(catalog, event("START", 2, "3"))
    assert len(catalog.edges()) == 4
    send(catalog, event("COMPLETE", 3, "3", ["c"], ["z"]))
    assert sorted(catalog.edges()) == [(JOB, "s3://lake/z"), ("s3://lake/c", JOB)]


def test_a_query_that_a_release_stored_is_inherited_without_its_literals(catalog):
    send(catalog, event("COMPLETE", 1, "1", ["a"], ["x"], sql={"query": "select 1 as n"}))
    catalog.execute("UPDATE job_runs SET facts = replace(facts, '1 as', ' ''Ann Lee'' as')")
    catalog.set_revision("0008")
    catalog.database.migrate()
    send(catalog, event("COMPLETE", 2, "2", ["a"], ["x"]))
    assert catalog.show(JOB).definition == "select  '***' as n"


def test_what_lies_beyond_a_failed_run_is_possible(catalog):
    def hits(column=None):
        return {hit.uri: hit.certain for hit in catalog.impact("s3://lake/a", column).hits}

    fields = {"id": {"inputFields": [{"namespace": "s3://lake", "name": "a", "field": "id"}]}}
    written = dataset("b", columnLineage={"fields": fields})
    send(catalog, event("FAIL", 1, "1", ["a"], [written]))
    assert hits() == hits("id") == {JOB: False, "s3://lake/b": False}

    # Nor may its mappings narrow or weaken the way through a run that completed.
    send(catalog, event("COMPLETE", 0, "0", ["a"], ["b"]))
    assert (hits(), hits("other")) == ({JOB: True, "s3://lake/b": True}, {JOB: False, "s3://lake/b": False})

    send(catalog, event("COMPLETE", 2, "2", ["a"], [written]))
    assert (hits("id"), hits("other")) == ({JOB: True, "s3://lake/b": True}, {})


def test_a_failed_runs_mapping_does_not_narrow_a_link_without_any(catalog):
    fields = {"id": {"inputFields": [{"namespace": "s3://lake", "name": "a", "field": "id"}]}}
    send(catalog, event("FAIL", 1, "1", ["a"], [dataset("b", columnLineage={"fields": fields})]))
    catalog.connect(link(), ("s3://lake/a", "s3://lake/b"))
    for column, certain in ((None, True), ("other", False)):
        assert ("s3://lake/b", certain) in [
            (hit.uri, hit.certain) for hit in catalog.impact("s3://lake/a", column).hits
        ]


def test_retracting_forgets_the_runs_even_of_a_dropped_dataset(catalog):
    dropped = dataset("x", lifecycleStateChange={"lifecycleStateChange": "DROP"})
    send(catalog, event("COMPLETE", 9, "1", ["new"]), {"eventTime": at(0), "dataset": dropped})
    for who in catalog.declarers(workspace="etl"):
        catalog.retract(who)
    assert (catalog.uris(), catalog.rows()["job_runs"]) == ([], [])
    send(catalog, event("COMPLETE", 1, "0", ["old"]))
    assert catalog.edges() == [("s3://lake/old", JOB)]


def test_a_table_and_its_path_are_one_asset_in_any_order(catalog):
    steps = [
        lambda: send(catalog, event(outputs=[LINKED])),
        lambda: send(catalog, event(inputs=["orders"], job="read"), workspace="other"),
        lambda: catalog.connect(link(), (PATH, "x:report")),
    ]
    for order in itertools.permutations(steps):
        for who in catalog.declarers():
            catalog.retract(who)
        for step in order:
            step()
        assert sorted(catalog.edges()) == [(TABLE, "job:etl/read"), (TABLE, "x:report"), (JOB, TABLE)]
        assert PATH not in catalog.uris()
        assert catalog.find(PATH) == TABLE

    send(catalog, event(second=1, run="2", outputs=["elsewhere"]))
    assert (PATH, "x:report") in catalog.edges()


def test_search_finds_a_table_by_its_path(catalog):
    send(catalog, event(outputs=[LINKED]))
    assert [hit.asset.uri for hit in catalog.search("lake").hits] == [TABLE]


def test_a_jobs_mapping_does_not_answer_for_another_job(catalog):
    def hits():
        return [(hit.uri, hit.certain) for hit in catalog.impact("s3://lake/a", "total").hits]

    fields = {"mail": {"inputFields": [{"namespace": "s3://lake", "name": "a", "field": "email"}]}}
    send(catalog, event(inputs=["a"], outputs=[dataset("b", columnLineage={"fields": fields})]))
    assert hits() == []
    send(catalog, event(inputs=["a"], outputs=["b"], job="backfill"))
    assert hits() == [("job:etl/backfill", False), ("s3://lake/b", False)]


def test_a_new_symlink_leaves_no_passing_edge_in_history(catalog):
    changes = send(catalog, event(outputs=[LINKED]))
    assert sorted((change.subject, change.target or "") for change in changes) == [(TABLE, ""), (JOB, ""), (JOB, TABLE)]


def test_a_symlink_takes_neither_what_has_a_home_nor_a_table(catalog):
    send(catalog, event(outputs=[LINKED]))
    catalog.describe(declarer("files"), PATH)
    assert sorted(catalog.edges()) == [(TABLE, PATH), (JOB, TABLE)]
    assert catalog.show(PATH).workspace == "shop/shop"

    theirs = "postgres://db:5432/shop.public.orders"
    send(catalog, event(job="theirs", outputs=[dataset("shop.public.orders", "postgres://db")]))
    claim = {"identifiers": [{"namespace": "postgres://db", "name": "shop.public.orders"}]}
    send(catalog, event(outputs=[dataset("a.b", "hive://a", symlinks=claim)]), workspace="other")
    assert ("job:etl/theirs", theirs) in catalog.edges()


def test_events_that_wait_share_a_transaction_and_none_is_lost(catalog):
    def assert_stored(answered):
        assert (f"s3://lake/{answered['inputs'][0]['name']}", JOB) in catalog.edges()

    events = [event("RUNNING", number, inputs=[str(number)]) for number in range(16)]
    with catalog.recording() as sent:
        send_together(catalog, events, after_each=assert_stored)
    assert len(catalog.edges()) == 16
    assert len([statement for statement, _ in sent if "FROM job_runs" in statement]) == 1

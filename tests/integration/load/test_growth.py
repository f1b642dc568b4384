"""Nothing costs more than its input: hubs, many jobs and annotators, long histories, wide tables."""

import random

import pytest

from dev.bench.growth import cases
from tests.support.catalog import ORDERS, declarer, edge, job, link, on_one_engine, proxy, scan, schema, stating
from tests.support.extractors.openlineage import dataset, event, send
from tests.support.load.history import list_only, listing_every_job
from tests.support.load.work import counting_work

COPY, PATH = f"{ORDERS}_copy", "s3://lake/orders"


def growth(new_catalog, case, size):
    """How many times more each count is at ten times the size."""
    counts = []
    for catalog, one_size in ((new_catalog(), size), (new_catalog(), 10 * size)):
        work = case(catalog.database, one_size)
        with counting_work(catalog) as counted:
            work()
        counts.append(counted)
    return {name: round(counts[1][name] / count, 1) for name, count in counts[0].items()}


@on_one_engine
@pytest.mark.parametrize("case", cases.CONSTANT, ids=lambda case: case.__name__)
def test_the_cost_is_the_same_among_ten_times_as_many(new_catalog, case):
    assert max((found := growth(new_catalog, case, 8)).values()) <= 1.2, found


@on_one_engine
@pytest.mark.parametrize("case", cases.LINEAR, ids=lambda case: case.__name__)
def test_ten_times_the_input_costs_about_ten_times_as_much(new_catalog, case):
    """Work that grew with its square would come out near 100."""
    assert max((found := growth(new_catalog, case, 12)).values()) <= 13, found


@on_one_engine
def test_no_typo_is_looked_for_among_the_tables_that_a_write_drops(catalog):
    """On PostgreSQL, each look would step over all the index entries that the write has left behind."""
    rename = cases.linked_tables_that_are_all_renamed(catalog.database, 3)
    with catalog.recording() as sent:
        rename()
    assert catalog.attention()["drift"] == 3
    assert not [statement for statement, _ in sent if "ORDER BY search_index.forwards" in statement]


@on_one_engine
def test_an_edit_among_200_annotators_costs_at_most_ten_times_what_it_does_among_20(new_catalog):
    assert max((found := growth(new_catalog, cases.an_edit_among_annotators, 20)).values()) <= 10, found


@on_one_engine
def test_an_event_under_a_new_job_name_costs_the_same_after_ten_times_as_many(catalog):
    def run(number):
        table = dataset("orders", schema={"fields": [{"name": "id"}]})
        lineage = {"fields": {"id": {"inputFields": [{"namespace": "s3://lake", "name": "orders", "field": "id"}]}}}
        return event(inputs=[table], outputs=[dataset("copy", columnLineage=lineage)], job=f"run_{number:03}")

    costs = []
    for first, last in ((0, 6), (7, 60)):
        send(catalog, *map(run, range(first, last)))
        with counting_work(catalog) as counted:
            send(catalog, run(last))
        costs.append(counted)
    assert costs[1]["steps"] <= 1.1 * costs[0]["steps"]
    assert costs[1]["bytes"] <= 1.1 * costs[0]["bytes"]
    assert len(catalog.show(PATH).declarers) == 61
    assert max(len(one.declarers) for one in catalog.lineage(PATH).edges) == 61


def test_a_note_wakes_no_other_annotator_and_a_column_wakes_all(catalog):
    annotators = [declarer(f"notes{number}", annotates=True) for number in range(3)]
    for who in annotators:
        catalog.describe(who, schema=schema("id"))
    seen = catalog.change_feed().latest
    notes = {"tags": ["pii"], "description": "New", "owners": ["ann"], "properties": {"a": 1}}
    catalog.describe(annotators[0], schema=schema({"name": "id", "tags": ["key"], "description": "Id"}), **notes)
    assert catalog.change_feed(seen).affected_declarers == []
    catalog.describe(annotators[0], schema=schema("id", "total"))
    assert {who.key for who in catalog.change_feed(seen).affected_declarers} == {who.key for who in annotators[1:]}


@on_one_engine
def test_a_column_is_suggested_in_a_wide_table(catalog):
    columns = [f"measure_{number}" for number in range(500)] + ["customer", "total"]
    catalog.describe(proxy(), schema=schema(*columns, complete=True))
    catalog.declare(link(), edges=[edge(ORDERS, "x:a", "sustomer>a", "totl>b")])
    assert {one.stated: one.shown for one in catalog.drifting()[0].drift} == {"sustomer": "customer", "totl": "total"}


def random_writes(chance):
    """For one transaction. Jobs say one of a few things, so that many are alike, and drift from the migrations."""
    jobs = [job(f"job:etl/{n}", workspace) for n in range(9) for workspace in ("etl", "shop/shop")]
    others = [proxy(), scan("db", "ops"), declarer("orders"), declarer("notes", "ops", annotates=True), link()]
    for who in chance.sample(jobs * 3 + others, chance.choice([1, 1, 1, 4, 15])):
        version = chance.choice([0, 0, 0, 1, 2])
        columns = [["id int", "total text"], ["total int"], ["id text", "more int"]][version]
        table = {"uri": ORDERS, "description": f"By {who.workspace} é {version}", "properties": {f"p{version}": 1e20}}
        table["schema"] = schema(*columns, complete=who in others[:2])
        mapped = edge(ORDERS, COPY, f"id>c{version}", possible=version == 1)
        if chance.random() < 0.2:
            yield stating(who)
        elif who == link():
            yield stating(who, edges=[mapped])
        elif who in others:
            yield stating(who, assets=[table])
        else:
            table["symlinks"] = [PATH] if version == 2 else []
            yield stating(who, assets=[table, {"uri": PATH}][: 1 if version else 2], edges=[mapped])


def answers(catalog):
    export = catalog.export()
    shown = [catalog.show(asset.uri).model_dump(exclude={"confirmed"}) for asset in export.assets]
    return export, shown, catalog.drifting(), catalog.search("by")


def told(results):
    """What writes say that they changed. Only the lists of drift may be shorter."""
    changes = [change.answer(preview=True) for result in results for change in (*result.changes, *result.propagated)]
    return [(one.subject, one.action, [part for part in one.differences if part.path != "drift"]) for one in changes]


@pytest.mark.parametrize(
    ("new_catalog_url", "seed"),
    [("sqlite", 1), pytest.param("postgres", 3, marks=pytest.mark.servers)],
    indirect=["new_catalog_url"],
)
def test_leaving_alike_jobs_out_of_merges_changes_no_answer(new_catalog, monkeypatch, seed):
    chance, catalog, reference = random.Random(seed), new_catalog(), new_catalog()
    list_only(monkeypatch, 2)
    most_unlisted = 0
    for step in range(20):
        writes = list({write.declarer.key: write for write in random_writes(chance)}.values())
        with listing_every_job(monkeypatch):
            expected = told(reference.write(*writes)), answers(reference)
            if step < 5:  # As an earlier release stored them.
                catalog.write(*writes)
                continue
        assert (told(catalog.write(*writes)), answers(catalog)) == expected, step
        most_unlisted = max(most_unlisted, sum(row.unlisted for row in catalog.rows()["statements"]))
    assert most_unlisted > 5


@on_one_engine
def test_a_source_cannot_vouch_for_a_scan_of_what_an_unlisted_job_saw_before_it(catalog, monkeypatch):
    list_only(monkeypatch, 2)
    for name in "zy":
        catalog.describe(job(f"job:etl/{name}"))
    source = {"uri": "postgres://db:5432/shop", "allow": {"scan": ["*/*"]}}
    catalog.declare(declarer("shop", "ops", kind="Source"), sources=[source])
    for name in "abc":
        catalog.describe(job(f"job:etl/{name}"))
    catalog.describe(scan("db", "ops"), security={"rowLevel": True})
    catalog.describe(scan("db", "audit"))
    foreign = [catalog.show().foreign_security]
    for name in "zy":
        catalog.retract(job(f"job:etl/{name}"))
        foreign.append(catalog.show().foreign_security)
    assert foreign == [True, True, False]

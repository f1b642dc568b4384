"""A question reads what its answer needs, however large the catalog is."""

import gc
import random

from tests.support.catalog import edge, limit_search, on_one_engine, opened, proxy, schema
from tests.support.load.reads import entries_listed, entries_searched
from tests.support.load.work import counting_work
from tests.support.load.writers import on_postgres

WORDS = ["order", "orders", "ordinal", "customer", "country", "count", "total", "status", "refund", "zebra"]
SPREAD = "ALTER SEQUENCE search_index_id_seq INCREMENT 81"
"""As in a far larger catalog, each part of PostgreSQL's index then has some of the rows."""


def tables(count):
    rng = random.Random(0)

    def words(number):
        return rng.choices(WORDS, [1 / rank**2 for rank in range(1, len(WORDS) + 1)], k=number)

    return [
        {
            "uri": f"x:{words(1)[0]}.t{number:03}.{'_'.join(words(2))}",
            "description": " ".join(words(3)),
            "tags": ["pii"] * (number % 7 > 0),
            "schema": schema("id", *sorted(set(words(4)))),
        }
        for number in range(count)
    ]


@on_postgres
def test_search_finds_what_sqlite_finds_with_and_without_statistics(catalog, tmp_path):
    rng = random.Random(1)
    words = [*WORDS, "id", "ord", "co", "t007", "t01", "nothing"]
    texts = [rng.choice(" _.").join(rng.sample(words, rng.randint(1, 3))) for _ in range(30)]
    texts += ["t007 id order", "id ord nothing", "x:order", tables(1)[0]["uri"]]

    def answers(one):
        return [one.search(text, limit=5, tag="pii" if number % 3 else None) for number, text in enumerate(texts)]

    with opened(f"sqlite:///{tmp_path}/expected.db") as other:
        other.database.open()
        other.declare(proxy(), assets=tables(200))
        expected = answers(other)
    assert len({page.total for page in expected}) > 10
    catalog.execute(SPREAD)
    catalog.declare(proxy(), assets=tables(200))
    assert answers(catalog) == expected
    catalog.execute("ANALYZE search_index")
    assert answers(catalog) == expected

    with catalog.recording() as sent:
        assert catalog.search("nothing id").total == 0
    (tiers,) = (parameters for _, parameters in sent if "rare" in parameters)
    assert "'li_d'" in tiers["exact"][-1]
    assert "'li_d'" not in tiers["rarest"][-1] + tiers["rare"][-1]  # Every table has it.


@on_postgres
def test_a_search_for_common_words_reads_a_small_part_of_their_matches(catalog, monkeypatch):
    limit_search(monkeypatch, 3)
    catalog.execute(SPREAD)
    catalog.declare(proxy(), assets=tables(200))
    for text in ("id", "or", "id order"):
        assert catalog.search(text).truncated
        assert 3 < entries_searched(catalog, text) < 40


@on_postgres
def test_a_page_of_assets_does_not_read_those_that_sort_before_it(catalog):
    described = [{"uri": f"{scheme}:t.{number}"} for scheme in "ay" for number in range(300)]
    catalog.declare(proxy(), assets=described, edges=[edge("a:t.0", f"z:t.{number}") for number in range(300)])
    catalog.execute("ANALYZE assets")
    for options in ({"under": "y:t"}, {"placeholders": True}):
        assert 3 < entries_listed(catalog, limit=3, **options) < 40


def declare_hub(catalog, readers):
    uris = [f"x:reader.{number}" for number in range(readers)]
    catalog.declare(
        proxy(),
        assets=[{"uri": uri, "schema": schema("id")} for uri in ("x:hub", *uris)],
        edges=[edge("x:hub", uri, "id>id") for uri in uris],
    )


@on_one_engine
def test_questions_about_a_hub_grow_no_faster_than_its_readers(catalog):
    def costs(readers):
        declare_hub(catalog, readers)
        for question, *arguments in ((catalog.show,), (catalog.lineage,), (catalog.impact, "id"), (catalog.impact,)):
            question("x:hub", *arguments)
            with counting_work(catalog) as counted:
                question("x:hub", *arguments)
            yield from (counted["calls"], counted["steps"])

    few, many = list(costs(30)), list(costs(300))
    assert max(large / small for small, large in zip(few, many, strict=True)) <= 10.5


@on_one_engine
def test_a_walk_leaves_its_graph_to_no_later_collection(catalog):
    declare_hub(catalog, 100)
    catalog.impact("x:hub", "id")
    gc.collect()
    gc.disable()
    try:
        catalog.impact("x:hub", "id")
        assert gc.collect() < 100
    finally:
        gc.enable()

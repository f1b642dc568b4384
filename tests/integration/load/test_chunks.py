"""A large write runs in chunks: in bounded memory, all or nothing, and with the same result."""

import random
import tracemalloc

import pytest
from sqlalchemy import event

from tests.support.catalog import declarer, job, on_one_engine, proxy, scan, schema, stating
from tests.support.catalog_state import reconcile_writes
from tests.support.extractors.openlineage import dataset
from tests.support.extractors.openlineage import event as run_event
from tests.support.load.stories import answering, following, in_chunks, in_rounds, story, without_seals
from tests.support.load.writers import contents
from tests.support.server import app_client

WIDE = "protobuf://acme.io/wide.proto:Wide"


def peak(work):
    """The most bytes that it has allocated at one time."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def tables(count, columns=40, type_="int"):
    stated = schema(*(f"c{number} {type_}" for number in range(columns)), complete=True)
    return [{"uri": f"postgres://db/shop.public.t{number}", "schema": stated} for number in range(count)]


@pytest.mark.parametrize("seed", range(3))
def test_neither_chunks_nor_seals_change_the_result(seed, new_catalog, monkeypatch):
    writes = list(story(random.Random(seed), 30))

    def outcomes(catalog):
        for start in range(0, len(writes), seed + 1):
            results = catalog.write(*writes[start : start + seed + 1])
            yield contents(catalog), [(one.conflict, one.warning, one.input_hash, one.entries) for one in results]

    with monkeypatch.context() as patch:
        without_seals(patch)
        expected = list(outcomes(new_catalog()))
    in_chunks(monkeypatch, 1)
    assert list(outcomes(new_catalog())) == expected


def test_a_failure_in_a_late_chunk_leaves_nothing(catalog, monkeypatch):
    in_chunks(monkeypatch, 1)
    catalog.declare(proxy(), assets=tables(5, 2))
    before, saved = catalog.rows(), []

    def fail_at_the_fourth(_connection, _cursor, statement, *_):
        saved.extend([statement] * statement.startswith("INSERT INTO history"))
        if len(saved) == 4:
            raise MemoryError

    for engine in catalog.database.engines:
        event.listen(engine, "before_cursor_execute", fail_at_the_fourth)
    with pytest.raises(MemoryError):
        catalog.declare(proxy(), assets=tables(5, 2, "text"))
    saved.clear()
    assert catalog.rows() == before


@on_one_engine
def test_no_write_holds_the_tables_of_a_declaration_parsed(catalog, monkeypatch):
    in_chunks(monkeypatch, 10_000, rows=2)
    answering(monkeypatch, 10_000)
    alias = stating(declarer("new", kind="Source"), sources=[{"uri": "postgres://new", "aliases": ["postgres://db"]}])

    def peaks(count, measure):
        first, other = (stating(scan(), assets=tables(count, 100, type_)) for type_ in ("int", "text"))
        found = {
            "first": measure(lambda: catalog.write(first)),
            "update": measure(lambda: catalog.write(other)),
            "repeat": measure(lambda: catalog.repeat(scan())),
            "move": measure(lambda: catalog.write(alias)),
        }
        assert catalog.uris()[0] == "postgres://new:5432/shop.public.t0"
        found["retract"] = measure(lambda: catalog.retract(scan()))
        catalog.retract(alias.declarer)
        return found

    peaks(1, lambda work: work())  # What is built on first use stays.
    parsed = peak(lambda: stating(scan(), assets=tables(40, 100)))
    assert {name: size for name, size in peaks(40, peak).items() if size > parsed / 2} == {}


@on_one_engine
def test_those_who_take_a_wide_schema_are_merged_one_after_another(new_catalog, monkeypatch):
    in_chunks(monkeypatch, 5000)
    answering(monkeypatch, 5000)
    wide = stating(proxy(), assets=[{"uri": WIDE, "schema": tables(1, 400)[0]["schema"]}])

    def peaks(count):
        catalog = new_catalog()
        topics = [stating(declarer(f"t{n}"), assets=[{"uri": f"x:t{n}", "schemaFrom": WIDE}]) for n in range(count)]
        catalog.write(*topics)
        arriving = peak(lambda: catalog.write(wide))
        assert {len(catalog.show(f"x:t{n}").schema_.columns) for n in range(count)} == {400}
        catalog.execute("UPDATE assets SET seal = NULL", "UPDATE edges SET seal = NULL")
        return arriving, peak(lambda: reconcile_writes(catalog, *topics))  # As the operator does after an upgrade.

    peaks(1)
    few, many = peaks(2), peaks(12)
    assert max(more / less for less, more in zip(few, many, strict=True)) < 1.5


def ring(size):
    return [{"uri": f"x:t{number}", "symlinks": [f"x:t{(number + 1) % size}"]} for number in range(size)]


@on_one_engine
def test_aliases_take_as_many_rounds_as_they_need(catalog, monkeypatch):
    """Once the ring opens, each round joins one more name to its end."""
    following(monkeypatch, 1)
    catalog.write(*(stating(job(f"j{number}"), assets=[asset]) for number, asset in enumerate(ring(12))))
    assert len(catalog.uris()) == 12
    assert catalog.retract(job("j0")).warning is None
    assert catalog.uris() == ["x:t1"]


@on_one_engine
def test_aliases_that_have_not_settled_say_so(catalog, monkeypatch):
    following(monkeypatch, 1)
    in_rounds(monkeypatch, 3)

    def run(number, other):
        symlinks = {"identifiers": [{"namespace": "s3://lake", "name": f"t{other}", "type": "LOCATION"}]}
        return run_event(outputs=[dataset(f"t{number}", symlinks=symlinks)], job=f"j{number}")

    with app_client(catalog.database.url.render_as_string(), in_process=True) as client:

        def messages(*events):
            report = client.post("/api/v1/lineage", params={"workspace": "etl"}, json=events).json()
            return {outcome["message"] for outcome in report["outcomes"]}

        assert messages(run(20, 21)) == {""}
        found = messages(*(run(number, number + 1) for number in range(10)))
    assert any("have not settled after 3 rounds" in message for message in found)

"""Unless claims, workspaces or equal clusters contest a URI, the order of arrival never matters."""

import random

import pytest

from tests.support.catalog import declarer, job, link, proxy, scan, schema, stating

TABLES = [f"postgres://db/shop.{area}.t{number}" for area in ("a", "b") for number in range(3)]


def some(chance, items):
    return chance.sample(items, chance.randint(0, min(3, len(items))))


def random_asset(chance, uri, *, complete):
    columns = [
        {
            "name": name,
            "type": chance.choice([None, "int4", "integer", "text"]),
            "nullable": chance.choice([None, True, False]),
            "description": chance.choice([None, "x", "y"]),
            "tags": some(chance, ["pii", "key"]),
        }
        for name in some(chance, ["id", "email", "Total", "total"])
    ]
    return {
        "uri": chance.choice([uri, uri.upper()]),
        "description": chance.choice([None, "one", "two"]),
        "owners": some(chance, ["ann", "bo"]),
        "tags": some(chance, ["a", "b", "c"]),
        "properties": {name: chance.random() for name in some(chance, ["p", "q"])},
        "schema": chance.choice([None, schema(*columns, complete=complete)]),
    }


def random_edges(chance):
    return [
        {
            "from": chance.choice(TABLES),
            "to": chance.choice([*TABLES, "bi://x/report", "postgres://db/shop.a.*", "dbt:none.*"]),
            "columns": [
                {"from": name, "to": "c", "transformation": chance.choice([None, "sum", "max"])}
                for name in some(chance, ["a", "b"])
            ],
        }
        for _ in range(chance.randint(0, 3))
    ]


def random_declarers(chance):
    """Each with a way to make its next declaration. One workspace is every table's home; each has one claim."""

    def of_tables(complete):
        return lambda: {"assets": [random_asset(chance, uri, complete=complete) for uri in some(chance, TABLES)]}

    def of_table(uri):
        return lambda: {"assets": [random_asset(chance, uri, complete=False)], "edges": random_edges(chance)}

    makers = {
        proxy("one"): of_tables(complete=True),
        proxy("two"): of_tables(complete=True),
        scan(): of_tables(complete=True),
        job("events"): of_tables(complete=False),
        link(): lambda: {"edges": random_edges(chance)},
        link(workspace="other"): lambda: {"edges": random_edges(chance)},
        declarer("db", kind="Source"): lambda: {
            "sources": [{"uri": chance.choice(["postgres://db", "postgres://db/shop.a"])}]
        },
    }
    for number, uri in enumerate(TABLES):
        makers |= {
            declarer(f"t{number}", cluster=cluster, priority=priority): of_table(uri)
            for priority, cluster in enumerate(("east", "west"))
        }
    return makers


def interleaved(chance, stories):
    """Any order in which each declarer's own writes keep theirs."""
    remaining = [iter(story) for story in stories]
    turns = [index for index, story in enumerate(stories) for _ in story]
    chance.shuffle(turns)
    return [next(remaining[index]) for index in turns]


@pytest.mark.parametrize("seed", range(12))
def test_any_order_gives_the_export_of_the_survivors(seed, new_catalog):
    chance = random.Random(seed)
    stories = [
        [stating(who, **make() if chance.random() < 0.7 else {}) for _ in range(chance.randint(1, 3))]
        for who, make in random_declarers(chance).items()
    ]
    fresh = new_catalog()
    fresh.write(*(story[-1] for story in stories if story[-1] != stating(story[-1].declarer)))
    expected = fresh.export()
    assert expected.assets
    assert expected.edges

    for batch_size in (1, 7):
        catalog, writes = new_catalog(), interleaved(chance, stories)
        for start in range(0, len(writes), batch_size):
            catalog.write(*writes[start : start + batch_size])
        assert catalog.export().model_dump_json() == expected.model_dump_json()

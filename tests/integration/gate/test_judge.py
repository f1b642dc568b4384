"""The database is the judge: whatever fails once a column is dropped, the check must have failed."""

import pytest

from dev.judge.schemas import random_schemas
from dev.judge.trial import drop_each_column, false_alarm_rate

SEED = 20


def drops_in(postgres, folder, sql):
    database = postgres.create_database()
    postgres.client("psql", "-q", "--set=ON_ERROR_STOP=1", database, stdin=sql)
    return list(drop_each_column(postgres, database, folder))


def assert_sound(drops):
    assert [drop for drop in drops if drop.is_missed] == []
    assert false_alarm_rate(drops) < 0.1, [drop for drop in drops if drop.is_false_alarm]


@pytest.mark.timeout(900)
def test_on_random_schemas(postgres, tmp_path):
    drops = [drop for schema in random_schemas(SEED, 3) for drop in drops_in(postgres, tmp_path, schema)]
    assert 20 < sum(bool(drop.failures) for drop in drops) < len(drops) - 20
    assert_sound(drops)


@pytest.mark.timeout(900)
def test_on_pagila(postgres, public_data, tmp_path):
    (dump,) = (public_data / "postgres/pagila/migrations").glob("*.sql")
    drops = drops_in(postgres, tmp_path, dump.read_text())
    assert {"actor.last_update", "film.title", "rental.return_date"} <= {drop.column for drop in drops if drop.failures}
    assert_sound(drops)

"""Drops each column of a database in turn, and sets the check's verdict beside the server's."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg2

import headwater
from dev.judge.exercise import USERS, Exercise
from dev.servers.postgres import Postgres
from headwater import extract

_COLUMNS = f"""
SELECT o.oid::regclass::text, quote_ident(a.attname)
FROM pg_class o JOIN pg_namespace n ON n.oid = o.relnamespace JOIN pg_attribute a ON a.attrelid = o.oid
WHERE o.relkind IN ('r', 'p') AND a.attnum > 0 AND NOT a.attisdropped AND a.attinhcount = 0 AND {USERS}
ORDER BY 1, a.attnum
"""


@dataclass(frozen=True)
class Drop:
    column: str
    failures: list[str]
    """What then fails on the server."""
    alarms: list[str]
    """The changes that fail `check --fail-on consumed`."""

    @property
    def is_missed(self) -> bool:
        return bool(self.failures and not self.alarms)

    @property
    def is_false_alarm(self) -> bool:
        return bool(self.alarms and not self.failures)


def drop_each_column(server: Postgres, database: str, folder: Path, every: int = 1) -> Iterator[Drop]:
    """Leaves out the columns that the server refuses to drop, such as a partition key."""

    def read(name: str) -> extract.Extractor:
        return extract.postgres(host="db", db="shop", proxy_host="127.0.0.1", proxy_port=server.port, proxy_db=name)

    exercise = Exercise(server.url(server.create_database(database)))
    with headwater.Client(f"sqlite:///{folder}/{database}.db") as client:
        client.register(read(database))
        for table, column in _run(server, database, _COLUMNS)[::every]:
            change = f"ALTER TABLE {table} DROP COLUMN {column} CASCADE"
            try:
                failures = exercise.failures(change)
            except psycopg2.errors.InvalidTableDefinition:
                continue
            _run(server, "postgres", f"CREATE DATABASE {database}_changed TEMPLATE {database} STRATEGY file_copy")
            _run(server, f"{database}_changed", change)
            report = client.check(read(f"{database}_changed"), fail_on="consumed")
            _run(server, "postgres", f"DROP DATABASE {database}_changed WITH (FORCE)")
            failing = (one for one in report.changes if one.fails("consumed"))
            alarms = [f"{one.id} {one.dependents} {[hit.uri for hit in one.hits]}" for one in failing]
            assert report.passed != bool(alarms), report.summary
            yield Drop(f"{table}.{column}", failures, alarms)


def false_alarm_rate(drops: Sequence[Drop]) -> float:
    """Among the drops after which nothing fails."""
    return sum(drop.is_false_alarm for drop in drops) / sum(not drop.failures for drop in drops)


def _run(server: Postgres, database: str, statement: str) -> list[Any]:
    with contextlib.closing(psycopg2.connect(server.url(database))) as connection:
        connection.autocommit = True
        cursor = connection.cursor()
        cursor.execute(statement)
        return list(cursor) if cursor.description else []

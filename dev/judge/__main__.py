"""Prints the rates of missed breaks and false alarms that docs/check.md states."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from dev.judge.schemas import random_schemas
from dev.judge.trial import Drop, drop_each_column, false_alarm_rate
from dev.servers.postgres import Postgres


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="SQL that makes one schema. Without any, random schemas.")
    parser.add_argument("--seeds", type=int, default=5, help="How many sets of five random schemas.")
    parser.add_argument("--every", type=int, default=1, help="Drop only every so many columns.")
    arguments = parser.parse_args()
    if arguments.files:
        schemas = [[file.read_text() for file in arguments.files]]
    else:
        schemas = [[schema] for seed in range(arguments.seeds) for schema in random_schemas(seed, 5)]

    drops = []
    for drop in _drops(schemas, arguments.every):
        drops.append(drop)
        if drop.is_missed or drop.is_false_alarm:
            print("Missed" if drop.is_missed else "False alarm", drop.column, *(drop.failures or drop.alarms)[:1])
    missed, rate = sum(drop.is_missed for drop in drops), false_alarm_rate(drops)
    print(
        f"{len(drops)} columns dropped, {sum(bool(drop.failures) for drop in drops)} broke something, "
        f"{missed} missed, {sum(drop.is_false_alarm for drop in drops)} false alarms ({rate:.1%} of the rest)"
    )
    sys.exit(missed > 0 or rate >= 0.1)


def _drops(schemas: list[list[str]], every: int) -> Iterator[Drop]:
    with tempfile.TemporaryDirectory(prefix="headwater-judge-") as folder:
        server = Postgres(Path(folder))
        server.start()
        try:
            for scripts in schemas:
                database = server.create_database()
                for script in scripts:
                    server.client("psql", "-q1", "--set=ON_ERROR_STOP=1", database, stdin=script)
                yield from drop_each_column(server, database, Path(folder), every)
        finally:
            server.stop()


main()

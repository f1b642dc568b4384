"""A made-up PostgreSQL database: tables with keys, checks, comments and grants, and a view for every ten of them."""

import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass

TABLES_PER_SCHEMA = 100
TABLES_PER_VIEW = 10
ROLES = "CREATE ROLE analyst; CREATE ROLE app LOGIN; CREATE ROLE ada LOGIN IN ROLE analyst;"

_WORDS = ("order", "invoice", "customer", "shipment", "payment", "product", "account", "contract", "ticket", "visit")
_KINDS = {
    "name": "text",
    "code": "varchar(32) NOT NULL",
    "note": "varchar(255)",
    "count": "integer NOT NULL DEFAULT 0",
    "number": "bigint",
    "price": "numeric(12,2)",
    "date": "date",
    "at": "timestamptz",
    "flag": "boolean NOT NULL DEFAULT false",
    "uuid": "uuid",
    "details": "jsonb",
}
_FURTHER_COLUMNS = [(f"{word}_{kind}", type) for word in _WORDS for kind, type in _KINDS.items()]


@dataclass(frozen=True)
class Relation:
    name: str
    """With its schema."""
    columns: list[str]
    sql: str
    amount_from: str | None = None
    """For a view: the table or view from whose `amount` its own is made."""


def relations(tables: int) -> Iterator[Relation]:
    """Each after those that it needs."""
    chance = random.Random(0)
    for number in range(tables):
        yield _table(number, chance)
        if (number + 1) % TABLES_PER_VIEW == 0:
            yield _view(number, chance)


def scripts(tables: int) -> Iterator[str]:
    """One for each schema. They can run in any order, on a server that has the ROLES."""
    for schema, members in itertools.groupby(relations(tables), key=lambda relation: relation.name.partition(".")[0]):
        yield f"""
            CREATE SCHEMA {schema};
            GRANT USAGE ON SCHEMA {schema} TO analyst, app;
            ALTER DEFAULT PRIVILEGES IN SCHEMA {schema} GRANT SELECT ON TABLES TO analyst;
            ALTER DEFAULT PRIVILEGES IN SCHEMA {schema} GRANT SELECT, INSERT, UPDATE, DELETE ON TABLES TO app;
            {" ".join(member.sql for member in members)}
        """


def _schema(number: int) -> str:
    return f"team_{number // TABLES_PER_SCHEMA}"


def _name(number: int) -> str:
    return f"{_schema(number)}.{_WORDS[number % len(_WORDS)]}_{number}"


def _table(number: int, chance: random.Random) -> Relation:
    """Of 8 to 32 columns, a quarter of them with a comment."""
    name, parent = _name(number), _name(number - number % TABLES_PER_VIEW)
    columns = {
        "id": "bigint PRIMARY KEY",
        "parent_id": f"bigint REFERENCES {parent}",
        "status": "text NOT NULL DEFAULT 'new'",
        "amount": "numeric(12,2) CHECK (amount >= 0)",
        "created_at": "timestamptz NOT NULL DEFAULT now()",
        **dict(chance.sample(_FURTHER_COLUMNS, chance.randint(3, 27))),
    }
    lines = [f"CREATE TABLE {name} ({', '.join(f'{column} {type}' for column, type in columns.items())});"]
    lines.append(f"COMMENT ON TABLE {name} IS 'One row for each {_WORDS[number % len(_WORDS)]} of region {number}.';")
    for column in chance.sample(list(columns), len(columns) // 4):
        lines.append(f"COMMENT ON COLUMN {name}.{column} IS 'The {column.replace('_', ' ')}, as entered in {name}.';")
    return Relation(name, list(columns), "\n".join(lines))


def _view(number: int, chance: random.Random) -> Relation:
    """In turn: a join, a grouping, a window over a CTE, a union, and a view on the one before it."""
    name = f"{_schema(number)}.report_{number}"
    main, other = (_name(number - back) for back in chance.sample(range(TABLES_PER_VIEW), 2))
    match number // TABLES_PER_VIEW % 5:
        case 0:
            query = f"""
                SELECT a.id, a.status, a.amount, a.created_at, b.status AS parent_status, b.amount AS parent_amount,
                       CASE WHEN a.amount > b.amount THEN 'over' ELSE 'within' END AS budget
                FROM {main} a LEFT JOIN {other} b ON b.id = a.parent_id WHERE a.status <> 'void'"""
            more = ["parent_status", "parent_amount", "budget"]
        case 1:
            query = f"""
                SELECT b.id, b.status, sum(a.amount) AS amount, date_trunc('day', a.created_at) AS created_at,
                       count(a.id) AS lines, avg(a.amount) AS mean
                FROM {main} a JOIN {other} b ON b.id = a.parent_id GROUP BY 1, 2, 4 HAVING count(*) > 1"""
            more = ["lines", "mean"]
        case 2:
            query = f"""
                WITH ranked AS (SELECT *, rank() OVER (PARTITION BY parent_id ORDER BY created_at) AS place FROM {main})
                SELECT id, status, coalesce(amount, 0) AS amount, created_at, place
                FROM ranked WHERE parent_id IN (SELECT id FROM {other} WHERE status = 'open')"""
            more = ["place"]
        case 3:
            query = " UNION ALL ".join(f"SELECT id, status, amount, created_at FROM {table}" for table in (main, other))
            more = []
        case _:
            main = f"{_schema(number)}.report_{number - TABLES_PER_VIEW}"
            query = f"""
                SELECT a.id, upper(a.status) AS status, round(a.amount * 1.2, 2) AS amount, b.created_at
                FROM {main} a JOIN {other} b USING (id)"""
            more = []
    return Relation(name, ["id", "status", "amount", "created_at", *more], f"CREATE VIEW {name} AS {query};", main)

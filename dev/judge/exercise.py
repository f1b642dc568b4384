"""Uses everything in a database, with no knowledge of what it holds, and tells what fails."""

import contextlib
import functools
from collections.abc import Collection, Iterator
from typing import Any

import psycopg2

# Each type takes the first two of these that it can.
_LITERALS = ("0.1", "1.2", "1", "0", "2000", "2001", "2022-03-01", "2022-04-01", "{}", "{1}", "0" * 32, "1" * 32, "::1")
_NAMING_ERRORS = "42"
"""The class of SQLSTATE that has undefined columns, tables and functions, and lists of the wrong length."""

USERS = """n.nspname !~ '^pg_|^information_schema$'
    AND NOT EXISTS (SELECT FROM pg_depend e WHERE e.objid = o.oid AND e.deptype = 'e')"""
_RELATIONS = f"""
SELECT o.oid::regclass::text, o.relkind, o.relrowsecurity,
       array_agg(ARRAY[quote_ident(a.attname), format_type(a.atttypid, a.atttypmod)] ORDER BY a.attnum)
           FILTER (WHERE a.attgenerated = '' AND a.attidentity <> 'a'),
       EXISTS (SELECT FROM pg_rewrite WHERE ev_class = o.oid AND ev_type <> '1') OR EXISTS (
           SELECT FROM pg_trigger WHERE NOT tgisinternal
           AND tgrelid IN (SELECT o.oid UNION SELECT relid FROM pg_partition_tree(o.oid)))
FROM pg_class o JOIN pg_namespace n ON n.oid = o.relnamespace
LEFT JOIN pg_attribute a ON a.attrelid = o.oid AND a.attnum > 0 AND NOT a.attisdropped
WHERE o.relkind IN ('r', 'p', 'v', 'm') AND NOT o.relispartition AND {USERS}
GROUP BY o.oid ORDER BY 1
"""
_ROUTINES = f"""
SELECT format('%I.%I', n.nspname, o.proname), o.prokind, o.proargtypes::regtype[]::text[]
FROM pg_proc o JOIN pg_namespace n ON n.oid = o.pronamespace
WHERE o.prokind IN ('f', 'p') AND o.prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype) AND {USERS}
"""
# Made-up rows cannot meet these, and a row that is refused would reach no trigger.
_CONSTRAINTS = f"""
SELECT format('ALTER TABLE %s DROP CONSTRAINT IF EXISTS %I', o.oid::regclass, k.conname)
FROM pg_constraint k JOIN pg_class o ON o.oid = k.conrelid JOIN pg_namespace n ON n.oid = o.relnamespace
WHERE k.contype IN ('f', 'c') AND k.coninhcount = 0 AND k.conparentid = 0 AND {USERS}
"""
_WITHOUT_TRIGGERS = "SET LOCAL session_replication_role = replica; {}; SET LOCAL session_replication_role = origin"


class Exercise:
    """Puts a row into each table of a database, and then tries changes on it, each of which it rolls back."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._values = functools.cache(self._find_values)
        with self._session():
            for (statement,) in self._rows(_CONSTRAINTS):
                self._cursor.execute(statement)
            for name, kind, _, columns, _ in self._rows(_RELATIONS):
                if kind in "rp":
                    self._try(_WITHOUT_TRIGGERS.format(f"DELETE FROM ONLY {name}"), keep=True)
                    self._try(_WITHOUT_TRIGGERS.format(self._insert(name, columns or [])), keep=True)
            self._cursor.connection.commit()
        self.before = self._outcomes("SELECT")

    def failures(self, change: str) -> list[str]:
        """What fails after a change, and did not before. Raises if the server refuses the change."""
        return [
            f"{use}: {error}"
            for use, error in self._outcomes(change).items()
            if error and (not (was := self.before[use]) or (error.startswith(_NAMING_ERRORS) and error != was))
        ]

    def _outcomes(self, change: str) -> dict[str, str | None]:
        with self._session():
            self._cursor.execute(change)
            return {use: self._try(statement) for use, statement in list(self._uses())}

    def _uses(self) -> Iterator[tuple[str, str]]:
        for name, kind, has_policies, listed, reacts in self._rows(_RELATIONS):
            columns = listed or []
            if kind == "m":
                yield f"refresh {name}", f"REFRESH MATERIALIZED VIEW {name}"
            elif kind == "v" or has_policies:
                role = "SET LOCAL ROLE pg_read_all_data; " * has_policies
                yield f"select {name}", f"{role}SELECT whole::text FROM {name} whole"
            if kind == "m":
                continue
            emptied = "" if kind == "v" else _WITHOUT_TRIGGERS.format(f"DELETE FROM {name}") + "; "
            yield f"insert {name}", emptied + self._insert(name, columns)
            yield f"insert defaults {name}", f"{emptied}INSERT INTO {name} DEFAULT VALUES"
            if reacts:
                yield f"insert false {name}", emptied + self._insert(name, columns, second={"boolean"})
                yield f"insert another {name}", self._insert(name, columns, second={type_ for _, type_ in columns})
                yield f"delete {name}", f"DELETE FROM {name}"
                for column, type_ in columns:
                    there, back = (f"UPDATE {name} SET {column} = {value}" for value in reversed(self._values(type_)))
                    yield f"update {name}.{column}", f"{there}; {back}"
        for name, kind, types in self._rows(_ROUTINES):
            for which in (0, 1):
                call = f"{name}({', '.join(self._values(type_)[which] for type_ in types)})"
                yield f"call {name}{types} {which}", f"CALL {call}" if kind == "p" else f"SELECT {call}::text"

    def _insert(self, table: str, columns: list[list[str]], second: Collection[str] = ()) -> str:
        """Columns of the types in `second` get their second value."""
        names = ", ".join(name for name, _ in columns)
        values = ", ".join(self._values(type_)[type_ in second] for _, type_ in columns)
        return f"INSERT INTO {table} " + (f"({names}) VALUES ({values})" if columns else "DEFAULT VALUES")

    def _find_values(self, type_: str) -> tuple[str, str]:
        """Two expressions of a type, which differ if it has two values."""
        candidates = [
            f"(SELECT whole FROM {type_} whole LIMIT 1)",
            *(f"enum_{end}(NULL::{type_})" for end in ("first", "last")),
            *(f"'{literal}'::{type_}" for literal in _LITERALS),
        ]
        fitting = [value for value in candidates if not self._try(f"SELECT {value}")]
        first, second, *_ = [*fitting, *(fitting or [f"NULL::{type_}"] * 2)]
        return first, second

    def _try(self, statement: str, *, keep: bool = False) -> str | None:
        """The error, if there is one."""
        self._cursor.execute("SAVEPOINT attempt")
        error = None
        try:
            self._cursor.execute(f"{statement}; SET CONSTRAINTS ALL IMMEDIATE")
        except psycopg2.Error as failure:
            error = f"{failure.pgcode} {failure.diag.message_primary}"
        self._cursor.execute("ROLLBACK TO attempt; " * bool(error or not keep) + "RELEASE attempt")
        return error

    def _rows(self, query: str) -> list[Any]:
        self._cursor.execute(query)
        return list(self._cursor)

    @contextlib.contextmanager
    def _session(self) -> Iterator[None]:
        """A new one each time, as a session keeps the plans of the functions that it has run."""
        with contextlib.closing(psycopg2.connect(self._url, options="-c jit=off")) as connection:
            self._cursor = connection.cursor()
            yield

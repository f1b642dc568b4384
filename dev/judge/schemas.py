"""Random schemas, whose views, routines, triggers, rules and policies use their tables' columns in many ways."""

import random
from collections.abc import Sequence

# Tables share these names, so that a name alone does not tell whose column it is.
_COLUMNS = ("amount", "code", "level", "state", "score", "total", "weight", '"Rank"', "kind", "size")
_TABLES = ("orders", "clients", "audit.log", '"Items"')


def _function(body: str, returns: str = "int", takes: str = "k int", declare: str = "") -> str:
    return (
        f"CREATE FUNCTION {{f}}({takes}) RETURNS {returns} LANGUAGE plpgsql AS "
        f"$$ DECLARE n int; {declare} BEGIN {body} END $$;"
    )


def _sql(body: str, returns: str = "int", takes: str = "k int") -> str:
    return f"CREATE FUNCTION {{f}}({takes}) RETURNS {returns} LANGUAGE sql STABLE AS $$ {body} $$;"


def _trigger(body: str, when: str = "AFTER INSERT", each: str = "FOR EACH ROW", on: str = "{t}") -> str:
    # Without the guard, two triggers could fire each other for ever.
    guarded = f"IF pg_trigger_depth() < 2 THEN {body} END IF; RETURN coalesce(NEW, OLD);"
    trigger = f"CREATE TRIGGER {{f}} {when} ON {on} {each} EXECUTE FUNCTION {{f}}();"
    return _function(guarded, "trigger", "") + trigger


_LOOKUP = _sql("SELECT {a} FROM {t} WHERE id = k")
_VIEW = "CREATE VIEW {f}_v AS SELECT id, {a} AS one, {b} AS two FROM {t};"

# {t} has the columns {a}, {b}, {c} and {last}. Another table {u} has {x} and {y}. {f} is a name of its own.
PATTERNS = (
    "CREATE VIEW {f} AS SELECT p.{a} AS one, q.{x} AS two FROM {t} p JOIN {u} q ON q.{y} = p.{b};",
    _LOOKUP + "CREATE VIEW {f}_v AS SELECT id, {f}({x}) AS found FROM {u};",
    _LOOKUP + "ALTER TABLE {u} ALTER {x} SET DEFAULT {f}(1);",
    _VIEW + _sql("SELECT max(one) FROM {f}_v"),
    _VIEW + _function("RETURN (SELECT count(*) FROM {f}_v);"),
    _VIEW + _trigger("INSERT INTO {u} ({x}) VALUES (NEW.one);", "INSTEAD OF INSERT", on="{f}_v"),
    _sql("SELECT id, {a} FROM {t} ORDER BY {b}", "TABLE (id int, v int)")
    + "CREATE VIEW {f}_v AS SELECT v FROM {f}(1);",
    _sql("SELECT * FROM {t} WHERE {a} = k", "SETOF {t}"),
    _sql("SELECT r.{a} + (r).{b}", takes="r {t}"),
    _sql("WITH w AS (SELECT id, {a} FROM {t}) SELECT max(id) FROM w WHERE EXISTS (SELECT {x} FROM {u})"),
    _sql("SELECT max(s.{a}) FROM (SELECT * FROM {t}) s, LATERAL (SELECT q.{x} FROM {u} q WHERE q.id = s.{b}) l"),
    _sql("SELECT count(*)::int FROM {t} JOIN {u} USING (id)"),
    _sql("SELECT (rank() OVER w)::int FROM {t} WINDOW w AS (PARTITION BY {a} ORDER BY {b}) LIMIT 1"),
    "CREATE FUNCTION {f}_a(k int) RETURNS int BEGIN ATOMIC SELECT max({a}) FROM {t}; END;"
    + _function("RETURN {f}_a(k);"),
    _function("SELECT * INTO r FROM {t} LIMIT 1; RETURN r.{a};", declare="r {t}%ROWTYPE;"),
    _function("FOR r IN SELECT * FROM {t} LOOP n := r.{a}; END LOOP; RETURN n;", declare="r record;"),
    _function("RETURN v;", declare="v {t}.{a}%TYPE;"),
    _function("OPEN c; FETCH c INTO n; CLOSE c; RETURN n;", declare="c CURSOR FOR SELECT {a} FROM {t};"),
    _function("IF k > 0 THEN PERFORM {a} FROM {t}; ELSE n := (SELECT min({x}) FROM {u}); END IF; RETURN n;"),
    _function("RETURN QUERY SELECT p.{a} FROM {t} p GROUP BY p.{a} HAVING sum(p.{b}) > 0;", "SETOF int"),
    _function("UPDATE {t} SET {a} = 1 WHERE id = k RETURNING {b} INTO n; RETURN n;"),
    _function("DELETE FROM {t} p USING {u} q WHERE p.{a} = q.{x}; RETURN 0;"),
    _function("INSERT INTO {t} (id, {a}) VALUES (k, 1) ON CONFLICT (id) DO UPDATE SET {b} = excluded.{c}; RETURN 0;"),
    _function("WITH d AS (DELETE FROM {t} RETURNING {a}) INSERT INTO {u} ({x}) SELECT * FROM d; RETURN 0;"),
    _function("MERGE INTO {t} p USING {u} q ON p.id = q.id WHEN MATCHED THEN UPDATE SET {a} = q.{x}; RETURN 0;"),
    _function("CREATE TEMP TABLE {f}_t AS SELECT * FROM {t}; SELECT max({a}) INTO n FROM {f}_t; RETURN n;"),
    _function("EXECUTE 'SELECT max({a}) FROM {t} WHERE id = $1' INTO n USING k; RETURN n;"),
    _function("EXECUTE 'SELECT max({a}) FROM {t} WHERE id = ' || k INTO n; RETURN n;"),
    "CREATE PROCEDURE {f}(k int) LANGUAGE sql AS $$ UPDATE {t} SET {a} = {b} + k $$;",
    "CREATE TABLE {f}_copy (id int, v int);" + _trigger("INSERT INTO {f}_copy VALUES (NEW.id, NEW.{a});"),
    # A row that is too short is taken, with its values shifted. Only the NOT NULL makes that an error.
    "CREATE TABLE {f}_copy (LIKE {t}); ALTER TABLE {f}_copy ALTER {last} SET NOT NULL;"
    + _trigger("INSERT INTO {f}_copy SELECT OLD.*;", "AFTER DELETE"),
    _trigger("NEW.{a} := NEW.{b} + 1;", "BEFORE INSERT OR UPDATE"),
    _trigger("UPDATE {u} SET {x} = NEW.{a} WHERE {y} = OLD.id;", "AFTER UPDATE OF {b}"),
    _trigger("IF OLD.{a} < 0 THEN RAISE EXCEPTION 'negative'; END IF;", "BEFORE DELETE"),
    _trigger(
        "INSERT INTO {u} ({x}) SELECT sum({a}) FROM added;", each="REFERENCING NEW TABLE AS added FOR EACH STATEMENT"
    ),
    "CREATE TABLE {f}_rule (v int); CREATE RULE {f} AS ON DELETE TO {t} DO ALSO INSERT INTO {f}_rule VALUES (OLD.{a});",
    "ALTER TABLE {t} ADD {f}_g int GENERATED ALWAYS AS ({a} * 2) STORED;" + _sql("SELECT max({f}_g) FROM {t}"),
    "CREATE TABLE {f}_child (extra int) INHERITS ({t});" + _sql("SELECT max({a}) FROM {f}_child"),
    _sql("SELECT max({a}) FROM {t} WHERE id = k")
    + "CREATE TABLE {f}_p (v int); ALTER TABLE {f}_p ENABLE ROW LEVEL SECURITY;"
    + "CREATE POLICY {f} ON {f}_p USING (v = {f}(1));",
)


def random_schema(seed: int, patterns: Sequence[str]) -> str:
    """Four tables, and each of the patterns once, on columns that the seed chooses."""
    rng = random.Random(seed)
    tables = {name: rng.sample(_COLUMNS, 6) for name in _TABLES}
    statements = ["CREATE SCHEMA audit;"]
    statements += (
        f"CREATE TABLE {name} (id serial PRIMARY KEY, {', '.join(f'{column} int' for column in columns)});"
        for name, columns in tables.items()
    )
    for number, pattern in enumerate(patterns):
        t, u = rng.sample(_TABLES, 2)
        names = dict(zip("abcxy", [*rng.sample(tables[t], 3), *rng.sample(tables[u], 2)], strict=True))
        statements.append(pattern.format(f=f"f{number}", t=t, u=u, last=tables[t][-1], **names))
    return "\n".join(statements)


def random_schemas(seed: int, count: int) -> list[str]:
    """So many schemas, which have every pattern among them."""
    patterns = random.Random(seed).sample(PATTERNS, len(PATTERNS))
    return [random_schema(seed * count + index, patterns[index::count]) for index in range(count)]

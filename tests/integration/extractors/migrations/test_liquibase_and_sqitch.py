"""The runner builds what Liquibase and Sqitch build. They run only with --record, which writes their schemas down."""

import json
import os
from pathlib import Path

import pytest

from dev import java, tools
from dev.shell import run
from tests.support.extractors.migrations import migrate, plan
from tests.support.extractors.recording import RECORDINGS

pytestmark = pytest.mark.recorded

PROJECTS = Path(__file__).parent / "projects"

POSTGRES_SCHEMA = """
CREATE TEMP VIEW own AS SELECT c.*, c.oid::regclass::text AS name
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE nspname !~ '^(pg_|information_schema|sqitch)' AND relname !~ 'databasechangelog';
SELECT concat_ws(' ', name, relkind, obj_description(oid, 'pg_class'), pg_get_viewdef(oid), pg_get_indexdef(oid))
  FROM own;
SELECT concat_ws(' ', name, 'rows',
    xpath('//n/text()', query_to_xml('SELECT count(*) n FROM ' || name, true, true, '')))
  FROM own WHERE relkind = 'r';
SELECT concat_ws(' ', name, attnum, attname, format_type(atttypid, atttypmod), CASE WHEN attnotnull THEN 'NOT NULL' END,
    nullif(attidentity, ''), nullif(attgenerated, ''), pg_get_expr(adbin, adrelid), col_description(own.oid, attnum))
  FROM own JOIN pg_attribute ON attrelid = own.oid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
  WHERE attnum > 0 AND NOT attisdropped AND relkind IN ('r', 'v');
SELECT concat_ws(' ', name, conname, pg_get_constraintdef(c.oid)) FROM own JOIN pg_constraint c ON conrelid = own.oid
  WHERE contype <> 'n';
SELECT concat_ws(' ', name, seqtypid::regtype, seqstart, seqincrement, seqmin, seqmax, seqcache, seqcycle)
  FROM own JOIN pg_sequence ON seqrelid = own.oid;
SELECT oid::regprocedure FROM pg_proc WHERE pronamespace = 'public'::regnamespace;
"""
MYSQL_LISTS = {
    "tables WHERE table_schema": "table_name, table_type, engine, table_comment",
    "columns WHERE table_schema": "table_name, ordinal_position, column_name, column_type, is_nullable, "
    "column_default, extra, character_set_name, column_comment",
    "statistics WHERE table_schema": "table_name, index_name, non_unique, seq_in_index, column_name, collation",
    "referential_constraints WHERE constraint_schema": "table_name, constraint_name, referenced_table_name, "
    "update_rule, delete_rule",
    "views WHERE table_schema": "table_name, replace(view_definition, database(), '')",
    "routines WHERE routine_schema": "routine_name, routine_definition",
    "triggers WHERE trigger_schema": "trigger_name, action_statement",
}


@pytest.fixture(params=["postgres", "mysql", "mariadb"])
def target(request):
    """An engine, its server and its superuser."""
    engine = request.param
    request.getfixturevalue("psql_on_path" if engine == "postgres" else f"{engine}_on_path")
    return engine, request.getfixturevalue(engine), "postgres" if engine == "postgres" else "root"


def schema_of(engine, server, database):
    if engine == "postgres":
        rows = server.client("psql", "-XAtq0", database, stdin=POSTGRES_SCHEMA).split("\0")
    else:
        queries = (
            f"SELECT {names} FROM information_schema.{rest} = database();" for rest, names in MYSQL_LISTS.items()
        )
        rows = server.sql("\n".join(queries), database).splitlines()
    return sorted(" ".join(row.split()) for row in rows if row.strip() and not row.startswith("DATABASECHANGELOG"))


def liquibase(folder, engine, port, database, user, settings):
    options = [f"--{name.removeprefix('liquibase.')}={value}" for name, value in settings.items()]
    url = f"jdbc:{engine.replace('postgres', 'postgresql')}://127.0.0.1:{port}/{database}"
    run(*java.liquibase(), "update", f"--url={url}", f"--username={user}", *options, cwd=folder)


def sqitch(folder, engine, port, database, user, settings):
    target = [] if engine == "postgres" else ["--target=db:mysql:", f"--registry={database}_own"]
    address = [f"--db-port={port}", "--db-host=127.0.0.1", f"--db-name={database}", f"--db-user={user}"]
    # MySQL 9's own client has turned off `source`, with which Sqitch runs every file.
    client = "psql" if engine == "postgres" else tools.mariadb() / "mariadb"
    person = {"SQITCH_FULLNAME": "Ana", "SQITCH_EMAIL": "ana@example.com", "SQITCH_USER_CONFIG": os.devnull}
    run(*tools.sqitch(), "deploy", *target, *address, f"--client={client}", cwd=folder, env=os.environ | person)


@pytest.mark.parametrize(
    ("tool", "project", "settings"),
    [
        (liquibase, "liquibase/changes", {"liquibase.changelog-file": "master.xml"}),
        (liquibase, "liquibase/filters", {}),
        (liquibase, "liquibase/schema", {}),
        (sqitch, "sqitch", {}),
    ],
    ids=["changes", "filters", "schema", "sqitch"],
)
def test_the_schema_is_the_tools_own(request, target, tool, project, settings):
    engine, server, user = target
    folder, file = PROJECTS / project, RECORDINGS / f"{tool.__name__}.json"
    key = f"{folder.name} on {engine}"
    recorded = json.loads(file.read_text()) if file.exists() else {}
    if request.config.option.record:
        database = server.create_database()
        if (folder.name, engine) == ("schema", "postgres"):  # Liquibase needs its default schema to be there.
            server.client("psql", "-X", database, stdin="CREATE SCHEMA yard")
        # In MySQL the default schema is production's database, for which the proxy's stands.
        own = {"liquibase.default-schema-name": database} if engine != "postgres" and tool is liquibase else {}
        tool(folder, engine, server.port, database, user, settings | own)
        recorded[key] = schema_of(engine, server, database)
        file.write_text(json.dumps(recorded, indent=1, sort_keys=True) + "\n")

    files = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    migrate(plan(files, engine, placeholders=settings), engine, server.port, database := server.create_database(), user)

    assert schema_of(engine, server, database) == recorded[key] != []

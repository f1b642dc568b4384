import pytest

from tests.support.extractors.migrations import migrate, plan

_COLUMNS = """SELECT concat(table_name, '.', column_name) FROM information_schema.columns
              WHERE table_schema = {} ORDER BY table_name, ordinal_position"""


@pytest.fixture
def on_postgres(postgres, psql_on_path):
    """Runs the files, and gives the columns that they leave."""

    def run(files, database=None, **recipe):
        database = database or postgres.create_database()
        planned = plan(files, **recipe)
        migrate(planned, "postgres", postgres.port, database, "postgres")
        query = _COLUMNS.format("'public'")
        return postgres.client("psql", "-XAt", planned.database or database, stdin=query).split()

    return run


@pytest.fixture
def on_mysql(mysql_or_mariadb):
    server = mysql_or_mariadb

    def run(files, database=None, **recipe):
        database = database or server.create_database()
        planned = plan(files, server.engine, **recipe)
        migrate(planned, server.engine, server.port, database, "root", host="localhost")
        return server.sql(_COLUMNS.format("database()"), planned.database or database).splitlines()

    return run

import pytest

from headwater.extractors.databases.adapter import Address
from headwater.extractors.databases.migrations.runner import run_plan
from tests.support.migrations import plan

_COLUMNS = """SELECT concat(table_name, '.', column_name) FROM information_schema.columns
              WHERE table_schema = {} ORDER BY table_name, ordinal_position"""


@pytest.fixture
def on_postgres(postgres, psql_on_path):
    """Runs the files, and gives the columns that they leave."""

    def migrate(files, database=None, **recipe):
        address = Address("127.0.0.1", postgres.port, database or postgres.create_database(), "postgres")
        planned = plan(files, **recipe)
        run_plan(planned, "postgres", address)
        query = _COLUMNS.format("'public'")
        return postgres.client("psql", "-XAt", planned.database or address.database, stdin=query).split()

    return migrate


@pytest.fixture
def on_mysql(mysql_or_mariadb):
    server = mysql_or_mariadb

    def migrate(files, database=None, **recipe):
        address = Address("localhost", server.port, database or server.create_database(), "root")
        planned = plan(files, server.engine, **recipe)
        run_plan(planned, server.engine, address)
        return server.sql(_COLUMNS.format("database()"), planned.database or address.database).splitlines()

    return migrate

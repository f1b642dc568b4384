"""There is no SQL Server here. These check the plan, and the script against a stand-in that prints as sqlcmd does."""

import os

from headwater.extractors.databases.migrations.runner import read_failure
from tests.support.extractors.migrations import migrate, plan, refused

STAND_IN = r"""#!/bin/sh
for file; do :; done
sed -n "s/^PRINT '\(.*\)'/\1/p; /nonesuch/q" "$file"
printf 'Msg 208, Level 16, State 1, Server db, Line 2\nInvalid object name.\n'
exit 1
"""


def test_chinook_runs_in_its_own_database_which_it_no_longer_drops(public_data):
    content = (public_data / "sqlserver/chinook/Chinook_SqlServer.sql").read_bytes()
    planned = plan({"chinook.sql": content}, "mssql")
    (step,) = planned.steps
    assert (planned.database, planned.needed_databases) == ("Chinook", ["Chinook"])
    assert "DATABASE" not in step.code
    assert (step.sql.count("CREATE TABLE"), step.sql.count("\n")) == (11, content.count(b"\n"))


def test_a_line_in_a_batch_becomes_a_line_in_the_file(tmp_path, monkeypatch):
    (tmp_path / "sqlcmd").write_text(STAND_IN)
    (tmp_path / "sqlcmd").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    planned = plan({"1.sql": "SELECT 1\nGO\nSELECT '\nGO\n'\ngo\nSELECT 2\nSELECT * FROM nonesuch\nGO\n"}, "mssql")
    with refused(r"^1.sql:8: Invalid object name"):
        migrate(planned, "mssql", 1433, "shop", "sa", "secret")


def test_a_failed_login_is_not_the_migrations_fault():
    assert read_failure("mssql", 1, "In 1.sql (+0):\nSqlcmd: Error: Microsoft ODBC Driver 18 : Login failed.") is None


def test_another_server_is_refused():
    with refused(r"1.sql:2: connects to a server"):
        plan({"1.sql": "GO\n:CONNECT db.example\n"}, "mssql")


def test_lines_stay_the_files_own_after_a_callback(tmp_path, monkeypatch):
    (tmp_path / "sqlcmd").write_text(STAND_IN)
    (tmp_path / "sqlcmd").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    files = {"beforeEachMigrate.sql": "SELECT 1\nGO\n", "V1__a.sql": "SELECT 1\nGO\nSELECT 2\nSELECT * FROM nonesuch"}
    with refused(r"^V1__a.sql:4: Invalid object name"):
        migrate(plan(files, "mssql"), "mssql", 1433, "shop", "sa", "secret")

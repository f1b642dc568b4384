import subprocess
import sys
from types import SimpleNamespace

import pytest

from headwater.extractors import databases
from headwater.extractors.databases import scan
from headwater.extractors.databases.options import DatabaseScanOptions, database_credentials
from tests.support.extractors.databases import flows
from tests.support.extractors.running import run

LIBRARIES = {"psycopg2", "pymysql", "pymssql", "sqlglot"}
# It stands in for a warehouse, to show what a new engine has to bring.
EXTRACT = """
from headwater.extractors.databases.adapter import Adapter
from headwater.extractors.databases.metadata import ColumnRow, Metadata, RelationRow

class Warehouse(Adapter):
    def read_metadata(self, address):
        view = RelationRow(2, "public", "v", "View", definition="SELECT id FROM public.t")
        relations = [RelationRow(1, "public", "t", "Table"), view]
        columns = [ColumnRow(relation, "id", "integer", True, None, None, None) for relation in (1, 2)]
        return Metadata("redshift", address.database, ["shop"], ["public"], relations, columns, [], [], [], [], None)

ADAPTER = Warehouse()
"""


class WarehouseOptions(DatabaseScanOptions):
    engine = "redshift"
    credentials = database_credentials("WAREHOUSE_USER", "WAREHOUSE_PASSWORD", "WAREHOUSE_")


@pytest.mark.parametrize("uri", ["redshift://db:5439/shop", "redshift://db:5439"])
def test_an_engine_that_is_only_scanned_needs_an_adapter_and_its_options(uri, tmp_path, monkeypatch):
    (tmp_path / "redshift").mkdir()
    (tmp_path / "redshift/extract.py").write_text(EXTRACT)
    monkeypatch.setattr(databases, "__path__", [str(tmp_path), *databases.__path__])
    monkeypatch.setattr(scan, "load_extractor", lambda _: SimpleNamespace(extra=None))
    monkeypatch.setenv("WAREHOUSE_USER", "scanner")
    found = run(SimpleNamespace(plan=scan.plan_scan(WarehouseOptions(uri=uri))))
    assert flows(found, "redshift://db:5439/shop") == {"public.t.id -> public.v.id"}


@pytest.mark.parametrize(
    ("code", "libraries"),
    [
        ("import headwater.extractors.databases.extract as e; e.load_adapter('postgres')", {"psycopg2"}),
        (
            "import headwater.job.plan as p, tests.support.extractors.migrations as m; m.plan({'1.sql': ''}, 'mysql')",
            set(),
        ),
    ],
    ids=["reading", "planning"],
)
def test_a_run_imports_only_the_libraries_that_it_needs(code, libraries, pytestconfig):
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True, check=True)
    assert LIBRARIES.intersection(done.stdout.split()) == libraries

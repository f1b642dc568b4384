"""There is no SQL Server to test with. These check the queries' form, and all that happens to their rows."""

import pytest
import sqlglot

from dev.shell import free_port
from headwater.extractors.databases.adapter import Session
from headwater.extractors.databases.declaration import declare
from headwater.extractors.databases.metadata import CheckRow, DependencyRow, ForeignKeyRow, KeyRow, RelationRow, RoleRow
from headwater.extractors.databases.mssql import extract, grants, routines
from headwater.extractors.databases.mssql.extract import SysColumn
from headwater.model.compatibility.tables.facts import table_facts
from headwater.model.selection import Selection
from tests.support.access import ask, catalog_with
from tests.support.extractors.databases import flows, tables_read

SHOP = "mssql://db:1433/shop"
VIEW = """CREATE VIEW Audit.Origins AS -- It's a test: password=hunter2
SELECT L.ORIGIN AS Channel, r.rate, o.name, h.Id
FROM TRIAL..leads AS l JOIN Money.dbo.Rates r ON r.id = l.id, sys.objects o, History h"""


@pytest.mark.parametrize(
    ("query", "shape"),
    [
        (extract.RELATIONS, RelationRow),
        (extract.COLUMNS, SysColumn),
        (extract.KEYS, KeyRow),
        (extract.CHECKS, CheckRow),
        (extract.FOREIGN_KEYS, ForeignKeyRow),
        (extract.DEPENDENCIES, DependencyRow),
        (grants.PRINCIPALS, RoleRow),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_each_query_parses_and_selects_the_fields_of_its_row(query, shape):
    select = sqlglot.parse_one(query, "tsql")
    assert tuple(select.named_selects) == tuple(name for name in shape._fields if name != "is_invalid")
    tables = {table.alias for table in select.find_all(sqlglot.exp.Table) if table.db == "sys"}
    assert {column.table for column in select.find_all(sqlglot.exp.Column)} == tables


@pytest.mark.parametrize(
    ("pieces", "spelled"),
    [
        (("nvarchar", 100, 0, 0), "nvarchar(50)"),
        (("nvarchar", -1, 0, 0), "nvarchar(max)"),
        (("varchar", 100, 0, 0), "varchar(100)"),
        (("varbinary", -1, 0, 0), "varbinary(max)"),
        (("decimal", 9, 10, 2), "decimal(10,2)"),
        (("datetime2", 7, 23, 3), "datetime2(3)"),
        (("datetime", 8, 23, 3), "datetime"),
        (("int", 4, 10, 0), "int"),
        (("xml", -1, 0, 0), "xml"),
    ],
)
def test_types_are_spelled_as_in_create_table(pieces, spelled):
    assert SysColumn(1, "c", *pieces, nullable=True).row().type == spelled


class WrittenRows:
    """Stands in for a session, with rows as the documentation describes them."""

    ROWS = {
        extract.DATABASES: [("master",), ("Trial",)],
        extract.SCHEMAS: [("Audit",), ("dbo",)],
        extract.RELATIONS: [
            (1, "dbo", "Leads", "Table", 0, None, "Who asked"),
            (2, "Audit", "Origins", "View", 0, None, None, None, 0, VIEW),
            (3, "Audit", "History", "Table", 0),
            (4, "dbo", "History", "Table", 0),
            (5, "dbo", "Encrypted", "View", 0),
            (-1, "sys", "objects", "View", 1),
        ],
        extract.COLUMNS: [
            (1, "Id", "int", 4, 10, 0, False, None, None, "1", "5"),
            (1, "Origin", "nvarchar", 20, 0, 0, True, "(N'(web')"),
            (1, "Next", "int", 4, 10, 0, True, None, "(([Id]+(1))*(2))"),
            *((2, name, "int", 4, 10, 0, True) for name in ("Channel", "rate", "name", "Id")),
            *((relation, "Id", "int", 4, 10, 0, True, "((0))") for relation in (3, 4, 5)),
        ],
        extract.KEYS: [(1, "PK_Leads", True, "Id")],
        extract.CHECKS: [(1, "Id", "([Id]>(0))")],
        extract.FOREIGN_KEYS: [(3, "FK", "Id", "Trial", "dbo", "Leads", "Id")],
        extract.DEPENDENCIES: [(2, "Trial", "Audit", "History", None), (5, "Trial", "dbo", "Leads", None)],
        grants.PERMISSIONS: [
            (1, 1, "public", "SELECT", "G", "Id", None),
            (3, 1, "Sales", "SELECT", "G", None, "dbo"),
            (3, 5, "auditor", "CONTROL", "W", None, "Audit"),
            (1, 1, "temp", "SELECT", "D", None, None),
        ],
        grants.OWNERS: [(1, "dbo")],
        grants.PRINCIPALS: [("dbo", 0, 1, 0), *((name, 0, 0, 1) for name in ("db_owner", "db_datareader"))],
        grants.SYSADMINS: [("NT AUTHORITY\\SYSTEM",), ("dba",)],
        grants.MEMBERS: [("db_owner", "dbo"), ("db_datareader", "ann"), ("Sales", "temp")],
        extract.PREDICATES: [(3, "Tenant", 0, None, "([dbo].[is_mine]([Id]))"), (3, "Tenant", 1, None, "(1=1)")],
        extract.COLLATIONS: [("Latin1_General_CI_AS", "SQL_Latin1_General_CP1_CI_AS")],
        routines.ROUTINES: [],
        routines.SEES_ALL: [(1,)],
    }

    tuples = Session.tuples

    def rows(self, shape, query):
        return [shape(*row) for row in self.ROWS[query]]


def found(**selection):
    return declare(extract.read_catalog(WrittenRows(), "trial"), Selection(production=SHOP, **selection))


def test_rows_become_assets_under_productions_name():
    assets = {asset.uri.removeprefix(f"{SHOP}."): asset for asset in found().declaration.assets}
    assert list(assets) == ["audit.history", "audit.origins", "dbo.encrypted", "dbo.history", "dbo.leads"]
    assert [(c.name, c.default, c.generated, c.checks) for c in assets["dbo.leads"].schema_.columns] == [
        ("Id", None, "identity(1,5)", ["[Id]>(0)"]),
        ("Origin", "N'(web'", None, []),
        ("Next", None, "always as (([Id]+(1))*(2))", []),
    ]
    history = assets["audit.history"].schema_
    assert (history.columns[0].default, history.foreign_keys[0].references) == ("0", f"{SHOP}.dbo.leads")
    assert assets["audit.origins"].definition == VIEW.replace("TRIAL", "[shop]").replace("hunter2", "***")


def test_names_in_a_view_resolve_in_any_case_and_in_its_own_schema_first():
    assert flows(found(schemas=["AUDIT"]), SHOP) == {
        "dbo.leads.Origin -> audit.origins.Channel",
        "mssql://db:1433/money.dbo.rates.rate -> audit.origins.rate",
        "audit.history.Id -> audit.origins.Id",
    }


def test_permissions_fixed_roles_and_denials_decide_who_reads(tmp_path):
    catalog = catalog_with(found().declaration, tmp_path)
    report = ask(catalog, f"{SHOP}.dbo.leads", column="next")
    catalog.database.close()
    assert [(row.principal, row.path) for row in report.access if row.uri == report.uri] == [
        ("Sales", "grant on schema dbo"),
        ("ann", "member of db_datareader > grant on the database"),
        ("db_datareader", "grant on the database"),
        ("dba", "superuser"),
    ]


def test_a_security_policy_is_recorded_with_its_predicates():
    facts = table_facts(found().declaration.assets[0].schema_)
    assert (facts.row_security, [(one.name, one.using, one.check) for one in facts.policies]) == (
        "forced",
        [("Tenant", "[dbo].[is_mine]([Id])", None), ("Tenant (block all)", None, "1=1")],
    )


def test_an_encrypted_view_keeps_its_table_edges():
    encrypted = found(include=["Enc*"])
    assert tables_read(encrypted, SHOP) == {("dbo.leads", "dbo.encrypted")}
    assert "does not show its definition" in encrypted.notes[0]


def test_the_real_driver_reports_an_unreachable_proxy_without_its_password(cli):
    proxy = ["--proxy-host", "127.0.0.1", "--proxy-port", free_port(), "--proxy-password", "hunter2"]
    result = cli("register", "mssql", "--host", "db", "--db", "shop", *proxy)
    assert result.code == 3
    assert "Unable to connect" in result.err
    assert "hunter2" not in result.err

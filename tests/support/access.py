"""Short ways to ask who has access."""

from headwater.catalog.db.engine import Database
from headwater.catalog.query.access import access
from headwater.catalog.write.replace import Write
from headwater.model.uri import parse_uri
from tests.support.catalog import ORDERS, Catalog, proxy


def ask(catalog, uri=ORDERS, **options):
    return catalog.ask(access, parse_uri(uri), **options)


def catalog_with(declaration, folder):
    database = Database(f"sqlite:///{folder}/access.db")
    database.open()
    catalog = Catalog(database)
    catalog.write(Write(proxy(), declaration))
    return catalog


def let_in(report, privilege, everybody, *, switching=False):
    """The principals that certainly have the privilege, with or without SET ROLE."""
    rows = [row for row in report.access if privilege in row.privileges and row.certain]
    names = {row.principal for row in rows if switching or not row.set_role}
    return set(everybody) if "PUBLIC" in names else names & set(everybody)

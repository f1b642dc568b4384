"""Short ways to state things and to ask the catalog."""

import contextlib

from sqlalchemy import event, select, text

from headwater.catalog import history
from headwater.catalog.aliases import current_name
from headwater.catalog.db import tables
from headwater.catalog.declarers import get_declarer
from headwater.catalog.lineage import assets
from headwater.catalog.write.replace import Write, release, replace_declarations, retraction
from headwater.model.declaration import Declaration
from headwater.model.declarer import Declarer
from headwater.model.uri import parse_uri

ORDERS = "postgres://db:5432/shop.public.orders"


def declarer(name, workspace="shop", *, kind="DataAsset", origin="declared", cluster="prod", **more):
    return Declarer(
        cluster=cluster,
        kind=kind,
        namespace=workspace,
        name=name,
        workspace=f"{workspace}/{workspace}",
        origin=origin,
        **more,
    )


def proxy(name="db", workspace="shop", **more):
    return declarer(name, workspace, kind="DatabaseProxy", origin="derived", **more)


def scan(name="scan", workspace="shop"):
    return declarer(name, workspace, kind="Scan", origin="observed")


def link(name="link", workspace="shop"):
    return declarer(name, workspace, kind="LineageLink")


def edge(upstream, downstream, *pairs, **more):
    """A mapping is text like "total>amount"."""
    columns = [dict(zip(("from", "to"), pair.split(">"), strict=True)) for pair in pairs]
    return {"from": upstream, "to": downstream, "columns": columns, **more}


def schema(*columns, complete=False, **more):
    """A column is a dictionary, or text like "id integer"."""
    fields = [
        each if isinstance(each, dict) else dict(zip(("name", "type"), each.split(" ", 1), strict=False))
        for each in columns
    ]
    return {"complete": complete, "columns": fields, **more}


class Catalog:
    def __init__(self, database):
        self.database = database

    def write(self, *writes):
        with self.database.writing() as connection:
            return replace_declarations(connection, writes)

    def declare(self, who, **declaration):
        return self.write(Write(who, Declaration(**declaration)))[0]

    def describe(self, who, uri=ORDERS, **fields):
        return self.declare(who, assets=[{"uri": uri, **fields}])

    def connect(self, who, *pairs):
        return self.declare(who, edges=[{"from": upstream, "to": downstream} for upstream, downstream in pairs])

    def retract(self, who):
        return self.write(retraction(who))[0]

    def delete_object(self, who):
        return self.write(release(self.ask(get_declarer, who.key)))[0]

    def ask(self, query, *arguments, **options):
        with self.database.reading() as connection:
            return query(connection, *arguments, **options)

    def show(self, uri=ORDERS):
        return self.ask(assets.describe_asset, parse_uri(uri))

    def find(self, uri):
        """The name under which a question finds it."""
        return str(self.ask(current_name, uri))

    def history(self, uri=ORDERS):
        return self.ask(history.history_of, parse_uri(uri), before=None, limit=1000).entries

    def export(self):
        return self.ask(assets.whole_graph)

    def uris(self):
        return [asset.uri for asset in self.export().assets]

    def edges(self):
        return [(edge.from_, edge.to) for edge in self.export().edges]

    def execute(self, *statements):
        with self.database.writing() as connection:
            for statement in statements:
                connection.execute(text(statement))

    def rows(self):
        """Every row of every table."""
        with self.database.reading() as connection:
            return {
                name: connection.execute(select(table).order_by(*table.primary_key)).all()
                for name, table in tables.metadata.tables.items()
            }

    @contextlib.contextmanager
    def recording(self):
        """Collects each SQL statement that is sent, with its parameters."""
        sent = []

        def record(_connection, _cursor, statement, parameters, *_):
            sent.append((statement, parameters))

        event.listen(self.database.engine, "before_cursor_execute", record)
        yield sent
        event.remove(self.database.engine, "before_cursor_execute", record)

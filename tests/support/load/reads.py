"""Counts what PostgreSQL reads for a question."""

from headwater.catalog.query.assets import list_assets
from headwater.catalog.search.query import search
from headwater.model.uri import parse_uri


def entries_searched(catalog, text):
    return _entries_read(catalog, "search_tokens%", search, text)


def entries_listed(catalog, under=None, **options):
    return _entries_read(catalog, "assets%", list_assets, under=under and parse_uri(under), **options)


def _entries_read(catalog, indexes, question, *arguments, **options):
    """By PostgreSQL's own count, in the indexes and tables whose names are like this pattern."""
    query = "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relname LIKE %s"
    with catalog.database.reading() as connection:
        before = connection.exec_driver_sql(query, (indexes,)).scalar()
        question(connection, *arguments, **options)
        return connection.exec_driver_sql(query, (indexes,)).scalar() - before

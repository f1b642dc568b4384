"""Table and column lineage of a query. `trace.trace` is the way in, or `by_name` where the query names the columns.

sqlglot parses. Names are resolved here, in one pass, because its qualifier rewrites their spelling and gives up on
the whole query at the first one that it cannot place.
"""

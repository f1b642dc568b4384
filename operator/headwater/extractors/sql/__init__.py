"""Table and column lineage of a query. The entry points are `trace` and `trace_by_name`, in lineage.py.

sqlglot parses. Names are resolved here, in one pass, because its qualifier rewrites their spelling and gives up on
the whole query at the first one that it cannot place.
"""

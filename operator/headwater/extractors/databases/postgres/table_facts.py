"""Reads PostgreSQL's own types, and each table's policies and settings for replication."""

from headwater.extractors.databases.adapter import Session
from headwater.extractors.databases.metadata import RelationId
from headwater.model.compatibility.tables.facts import TableFacts, UserType


def read_types(session: Session) -> list[UserType]:
    return session.rows(UserType.model_validate, _TYPES)


def read_table_facts(session: Session) -> dict[RelationId, TableFacts]:
    return {relation: TableFacts.model_validate(facts) for relation, facts in session.tuples(_TABLES)}


def collation_name(oid: str) -> str:
    """SQL for a collation's name, or null for the database's own, which has the id 100."""
    return f"CASE WHEN {oid} NOT IN (0, 100) THEN (SELECT collname::text FROM pg_collation WHERE oid = {oid}) END"


# Each table has a composite type, which matters only if something is made of it. Ids from 16384 on are the users'.
_TYPES = f"""
WITH used AS (SELECT atttypid AS oid FROM pg_attribute UNION SELECT typbasetype FROM pg_type)
SELECT json_strip_nulls(json_build_object(
    'name', format_type(t.oid, NULL),
    'kind', CASE t.typtype WHEN 'e' THEN 'enum' WHEN 'd' THEN 'domain' WHEN 'r' THEN 'range' ELSE 'composite' END,
    'values', (SELECT json_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid),
    'fields', (SELECT json_agg(json_build_object('name', a.attname, 'type', format_type(a.atttypid, a.atttypmod),
                                                 'collation', {collation_name("a.attcollation")}) ORDER BY a.attnum)
               FROM pg_attribute a WHERE a.attrelid = t.typrelid AND a.attnum > 0 AND NOT a.attisdropped),
    'base', CASE t.typtype WHEN 'd' THEN format_type(t.typbasetype, t.typtypmod)
                           ELSE (SELECT format_type(rngsubtype, NULL) FROM pg_range WHERE rngtypid = t.oid) END,
    'not_null', t.typnotnull,
    'checks', (SELECT json_agg(pg_get_expr(conbin, 0, true) ORDER BY conname)
               FROM pg_constraint WHERE contypid = t.oid AND contype = 'c'),
    'collation', {collation_name("t.typcollation")}))
FROM pg_type t
WHERE t.oid >= 16384 AND t.typtype IN ('e', 'd', 'r', 'c')
  AND (t.typtype <> 'c' OR t.oid IN (TABLE used) OR t.typarray IN (TABLE used))
"""

# An identity whose index is gone identifies nothing. A publication may list a table's partitions in its place, and has
# columns and a filter from PostgreSQL 15 on.
_TABLES = """
WITH published AS (
    SELECT DISTINCT ON (1, 2) coalesce(pg_partition_root(c.oid)::oid, c.oid) AS relation, t.pubname,
           json_build_object(
               'name', t.pubname,
               'operations', array_remove(ARRAY[CASE WHEN p.pubinsert THEN 'insert' END,
                                                CASE WHEN p.pubupdate THEN 'update' END,
                                                CASE WHEN p.pubdelete THEN 'delete' END,
                                                CASE WHEN p.pubtruncate THEN 'truncate' END], NULL),
               'withheld', (SELECT json_agg(a.attname ORDER BY a.attnum) FROM pg_attribute a
                            WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = ''
                              AND NOT to_jsonb(t) -> 'attnames' ? a.attname),
               'where', to_jsonb(t) ->> 'rowfilter') AS facts
    FROM pg_publication_tables t
    JOIN pg_publication p USING (pubname)
    JOIN pg_namespace n ON n.nspname = t.schemaname
    JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = t.tablename
    ORDER BY 1, 2, t.tablename
)
SELECT c.oid, json_strip_nulls(json_build_object(
    'row_security', CASE WHEN NOT c.relrowsecurity THEN 'off' WHEN c.relforcerowsecurity THEN 'forced' ELSE 'on' END,
    'policies', (SELECT json_agg(json_build_object(
                     'name', polname,
                     'command', CASE polcmd WHEN 'r' THEN 'select' WHEN 'a' THEN 'insert' WHEN 'w' THEN 'update'
                                            WHEN 'd' THEN 'delete' END,
                     'restrictive', NOT polpermissive,
                     'roles', (SELECT json_agg(pg_get_userbyid(role) ORDER BY pg_get_userbyid(role))
                               FROM unnest(polroles) role WHERE role <> 0),
                     'using', pg_get_expr(polqual, polrelid, true),
                     'check', pg_get_expr(polwithcheck, polrelid, true)) ORDER BY polname)
                 FROM pg_policy WHERE polrelid = c.oid),
    'replica_identity', CASE WHEN c.relreplident = 'd' THEN 'default' WHEN c.relreplident = 'f' THEN 'full'
                             WHEN EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisreplident) THEN 'index'
                             ELSE 'nothing' END,
    'unlogged', c.relpersistence = 'u',
    'publications', publications.facts))
FROM pg_class c
LEFT JOIN (SELECT relation, json_agg(facts ORDER BY pubname) AS facts FROM published GROUP BY relation) publications
       ON publications.relation = c.oid
WHERE c.oid >= 16384 AND c.relkind IN ('r', 'p')
"""

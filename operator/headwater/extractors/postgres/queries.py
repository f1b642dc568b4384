"""One query of pg_catalog for each kind of fact, however many tables there are. Needs PostgreSQL 12 or newer."""

SCHEMAS = """
SELECT nspname AS name FROM pg_namespace
WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'
ORDER BY nspname
"""

# Partitions are part of their parent, and an extension's tables are not the service's.
RELATIONS = """
SELECT c.oid, n.nspname AS schema, c.relname AS name, c.relkind AS kind, d.description,
       pg_get_partkeydef(c.oid) AS partition_key
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_description d
       ON d.objoid = c.oid AND d.classoid = 'pg_class'::regclass AND d.objsubid = 0
WHERE n.nspname = ANY(%(schemas)s) AND c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
  AND NOT EXISTS (
      SELECT FROM pg_depend e
      WHERE e.classid = 'pg_class'::regclass AND e.objid = c.oid AND e.deptype = 'e')
ORDER BY n.nspname, c.relname
"""

COLUMNS = """
SELECT a.attrelid AS relation, a.attnum AS number, a.attname AS name,
       format_type(a.atttypid, a.atttypmod) AS type,
       NOT (a.attnotnull OR t.typnotnull) AS nullable,
       pg_get_expr(f.adbin, f.adrelid) AS expression,
       a.attidentity AS identity, a.attgenerated <> '' AS is_generated, d.description
FROM pg_attribute a
JOIN pg_type t ON t.oid = a.atttypid
LEFT JOIN pg_attrdef f ON f.adrelid = a.attrelid AND f.adnum = a.attnum
LEFT JOIN pg_description d
       ON d.objoid = a.attrelid AND d.classoid = 'pg_class'::regclass AND d.objsubid = a.attnum
WHERE a.attrelid = ANY(%(relations)s::oid[]) AND a.attnum > 0 AND NOT a.attisdropped
ORDER BY a.attrelid, a.attnum
"""

# Every primary key and unique constraint has an index. A partial or expression index makes no column unique.
KEYS = """
SELECT indrelid AS relation, indisprimary AS is_primary, (indkey::int2[])[0:indnkeyatts - 1] AS numbers
FROM pg_index
WHERE indrelid = ANY(%(relations)s::oid[]) AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
ORDER BY indrelid, numbers
"""

CHECKS = """
SELECT conrelid AS relation, CASE contype WHEN 'c' THEN conkey END AS numbers,
       CASE contype WHEN 'c' THEN pg_get_expr(conbin, conrelid, true)
                    ELSE pg_get_constraintdef(oid, true) END AS text
FROM pg_constraint
WHERE conrelid = ANY(%(relations)s::oid[]) AND contype IN ('c', 'x')
ORDER BY conrelid, conname
"""

# A key to a partitioned table is repeated for each partition; those copies have a parent.
FOREIGN_KEYS = """
SELECT k.conrelid AS relation, k.conkey AS numbers, n.nspname AS schema, c.relname AS name,
       ARRAY(SELECT a.attname::text
             FROM unnest(k.confkey) WITH ORDINALITY AS u(number, position)
             JOIN pg_attribute a ON a.attrelid = k.confrelid AND a.attnum = u.number
             ORDER BY u.position) AS referenced_columns
FROM pg_constraint k
JOIN pg_class c ON c.oid = coalesce(pg_partition_root(k.confrelid), k.confrelid)
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE k.conrelid = ANY(%(relations)s::oid[]) AND k.contype = 'f' AND k.conparentid = 0
ORDER BY k.conrelid, k.conname
"""

"""The SQL for Liquibase's change types. It keeps Liquibase's habits, even where they lose something."""

import re
from collections.abc import Callable, Iterator

from headwater.extractors.databases.migrations.liquibase.database import Database
from headwater.extractors.databases.migrations.liquibase.tree import Node
from headwater.extractors.databases.migrations.script import quoted

HARMLESS = {
    *("tablespace", "primaryKeyTablespace", "clustered", "rowDependencies", "defaultOnNull", "comment", "comments"),
    *("validateNullable", "validateUnique", "validatePrimaryKey", "validateForeignKey", "defaultValueConstraintName"),
    *("referencesUniqueColumn", "columnParentType", "disabled", "checkConstraint", "usePreparedStatements"),
}
"""Attributes that Liquibase passes over on these engines, or that change only how rows are stored."""

_ALTER = "ALTER TABLE {tableName:table}"
_COLUMN = _ALTER + " ALTER COLUMN {columnName:name}"
_MODIFY = _ALTER + " MODIFY {columnName:name} {columnDataType:type}"
_ADD = _ALTER + " ADD[ CONSTRAINT {constraintName:name}]"
_DEFERRED = "[ DEFERRABLE{deferrable:flag}][ INITIALLY DEFERRED{initiallyDeferred:flag}]"
_SEQUENCE = (
    "[ INCREMENT BY {incrementBy}][ MINVALUE {minValue}][ MAXVALUE {maxValue}][ CACHE {cacheSize}][ CYCLE{cycle:flag}]"
)
_NEW_SEQUENCE = "{sequenceName:table}[ AS {dataType}][ START WITH {startValue}]" + _SEQUENCE
_FOREIGN_KEY = (
    "ALTER TABLE {baseTableName:table} ADD[ CONSTRAINT {constraintName:name}] FOREIGN KEY ({baseColumnNames:names}) "
    "REFERENCES {referencedTableName:table} ({referencedColumnNames:names})[ ON UPDATE {onUpdate}]"
    "[ ON DELETE {onDelete}][ ON DELETE CASCADE{deleteCascade:flag}]"
)
_LOOKUP = (
    "CREATE TABLE {newTableName:table} AS SELECT DISTINCT {existingColumnName:name} AS {newColumnName:name} "
    "FROM {existingTableName:table} WHERE {existingColumnName:name} IS NOT NULL; ALTER TABLE {newTableName:table} "
)
_LOOKUP_KEYS = (
    " NOT NULL; ALTER TABLE {newTableName:table} ADD PRIMARY KEY ({newColumnName:name}); "
    "ALTER TABLE {existingTableName:table} ADD[ CONSTRAINT {constraintName:name}] "
    "FOREIGN KEY ({existingColumnName:name}) REFERENCES {newTableName:table} ({newColumnName:name})"
)

# For PostgreSQL, and for MySQL if it differs. {attribute:kind} is filled in by that method of Database, and a part in
# square brackets is left out unless its attribute is set. An attribute that only the other engine uses is passed over.
_TEMPLATES: dict[str, tuple[str, ...]] = {
    "dropTable": ("DROP TABLE {tableName:table}[ CASCADE{cascadeConstraints:flag}]",),
    "renameTable": (
        "ALTER TABLE {oldTableName:table} RENAME TO {newTableName:name}",
        "ALTER TABLE {oldTableName:table} RENAME {newTableName:sibling}",
    ),
    "setTableRemarks": ("COMMENT ON TABLE {tableName:table} IS {remarks:text}", _ALTER + " COMMENT = {remarks:text}"),
    "renameColumn": (
        _ALTER + " RENAME COLUMN {oldColumnName:name} TO {newColumnName:name}",
        _ALTER + " CHANGE {oldColumnName:name} {newColumnName:name} {columnDataType:type}[ COMMENT {remarks:text}]",
    ),
    "modifyDataType": (
        _COLUMN + " TYPE {newDataType:type} USING ({columnName:name}::{newDataType:type})",
        _ALTER + " MODIFY {columnName:name} {newDataType:type}",
    ),
    "setColumnRemarks": (
        "COMMENT ON COLUMN {tableName:table}.{columnName:name} IS {remarks:text}",
        _MODIFY + " COMMENT {remarks:text}",
    ),
    "mergeColumns": (
        _ALTER + " ADD {finalColumnName:name} {finalColumnType:type}; UPDATE {tableName:table} SET "
        "{finalColumnName:name} = concat({column1Name:name}, {joinString:text}, {column2Name:name}); "
        + (_ALTER + " DROP COLUMN {column1Name:name}, DROP COLUMN {column2Name:name}"),
    ),
    "addNotNullConstraint": (_COLUMN + " SET NOT NULL", _MODIFY + " NOT NULL"),
    "dropNotNullConstraint": (_COLUMN + " DROP NOT NULL", _MODIFY + " NULL"),
    "dropDefaultValue": (_COLUMN + " DROP DEFAULT",),
    "addPrimaryKey": (_ADD + " PRIMARY KEY ({columnNames:names})",),
    "addUniqueConstraint": (_ADD + " UNIQUE ({columnNames:names})" + _DEFERRED, _ADD + " UNIQUE ({columnNames:names})"),
    "dropUniqueConstraint": (
        _ALTER + " DROP CONSTRAINT {constraintName:name}",
        _ALTER + " DROP KEY {constraintName:name}",
    ),
    "addForeignKeyConstraint": (_FOREIGN_KEY + _DEFERRED, _FOREIGN_KEY),
    "dropForeignKeyConstraint": (
        "ALTER TABLE {baseTableName:table} DROP CONSTRAINT {constraintName:name}",
        "ALTER TABLE {baseTableName:table} DROP FOREIGN KEY {constraintName:name}",
    ),
    "addLookupTable": (
        _LOOKUP + "ALTER COLUMN {newColumnName:name} SET" + _LOOKUP_KEYS,
        _LOOKUP + "MODIFY {newColumnName:name} {newColumnDataType:type}" + _LOOKUP_KEYS,
    ),
    "dropIndex": ("DROP INDEX {indexName:table}", "DROP INDEX {indexName:name} ON {tableName:table}"),
    "dropView": ("DROP VIEW[ IF EXISTS{ifExists:flag}] {viewName:table}",),
    "renameView": (
        "ALTER TABLE {oldViewName:table} RENAME TO {newViewName:name}",
        "RENAME TABLE {oldViewName:table} TO {newViewName:table}",
    ),
    "createSequence": ("CREATE SEQUENCE IF NOT EXISTS " + _NEW_SEQUENCE, "CREATE SEQUENCE " + _NEW_SEQUENCE),
    "alterSequence": ("ALTER SEQUENCE {sequenceName:table}[ AS {dataType}]" + _SEQUENCE,),
    "renameSequence": (
        "ALTER SEQUENCE {oldSequenceName:table} RENAME TO {newSequenceName:name}",
        "RENAME TABLE {oldSequenceName:table} TO {newSequenceName:name}",
    ),
    "dropSequence": ("DROP SEQUENCE {sequenceName:table} CASCADE", "DROP SEQUENCE {sequenceName:table}"),
    "dropProcedure": ("DROP PROCEDURE {procedureName:table}",),
}
_ALSO_READ = {
    "addNotNullConstraint": ("constraintName", "validate"),
    "dropNotNullConstraint": ("constraintName",),
    "dropDefaultValue": ("columnDataType",),
    "addPrimaryKey": ("validate",),
    "addUniqueConstraint": ("validate",),
    "dropUniqueConstraint": ("uniqueColumns",),
    "dropIndex": ("associatedWith",),
    "createSequence": ("ordered",),
    "alterSequence": ("ordered",),
}
_FIELD = re.compile(r"\{(\w+)(?::(\w+))?\}")
_PART = re.compile(rf"\[[^\]]*\]|{_FIELD.pattern}")
_REFERENCES = re.compile(r"(?:(?P<schema>\w+)\.)?(?P<table>\w+)\s*\(\s*(?P<column>\w+)\s*\)")


def statements(node: Node, database: Database) -> list[str]:
    generate = _GENERATORS.get(node.name) or (_from_template if node.name in _TEMPLATES else None)
    if not generate:
        raise node.unsupported(f"the change {node.name}")
    return list(generate(node, database))


def fill(template: str, node: Node, database: Database) -> str:
    def value(found: re.Match[str]) -> str:
        attribute, kind = found.groups()
        match kind:
            case "flag":
                return ""
            case "table":
                return database.table(node, attribute)
            case "sibling":
                return database.qualified(database.schema(node, ""), node.require(attribute))
            case "text":
                return database.text(_remarks(node, attribute))
        given = node.require(attribute)
        return str(getattr(database, kind)(given)) if kind else given

    def part(found: re.Match[str]) -> str:
        if found[1]:
            return value(found)
        attribute, kind = _FIELD.findall(found[0])[0]
        is_set = node.flag(attribute) if kind == "flag" else _remarks(node, attribute)
        return _FIELD.sub(value, found[0][1:-1]) if is_set else ""

    return _PART.sub(part, template)


def _remarks(node: Node, attribute: str = "remarks") -> str:
    """Free text, in which ${name} may be meant as it stands."""
    return getattr(node.child(attribute), "text", "").strip()


def _from_template(node: Node, database: Database) -> Iterator[str]:
    templates = _TEMPLATES[node.name]
    node.all(*(name for name, _ in _FIELD.findall("".join(templates))), *_ALSO_READ.get(node.name, ()))
    yield fill(templates[0 if database.is_postgres else -1], node, database)


def _column(column: Node, database: Database, *, is_identity: bool, is_nullable: bool) -> str:
    """A column's definition, without its keys."""
    is_computed = column.flag("computed")
    name, written = column.require("name"), column.get("type") if is_computed else column.require("type")
    column_type = database.type(written)
    parts = [name if is_computed and "(" in name else database.name(name), column_type]
    if (default := database.value(column, "defaultValue", column_type)) is not None:
        parts.append(
            default if database.is_postgres and default.startswith("GENERATED ALWAYS ") else f"DEFAULT {default}"
        )
    column.all("startWith", "incrementBy", "generationType", "descending")
    if is_identity and database.is_postgres:
        options = fill("[ START WITH {startWith}][ INCREMENT BY {incrementBy}]", column, database)
        parts.append(f"GENERATED {column.get('generationType') or 'BY DEFAULT'} AS IDENTITY")
        parts.append(options and f"({options})")
    elif is_identity:
        parts.append("AUTO_INCREMENT")
    if not is_nullable:
        parts.append("NOT NULL")
    elif written and not database.is_postgres:
        parts.append("NULL")
    if _remarks(column) and not database.is_postgres:
        parts.append(f"COMMENT {database.text(_remarks(column))}")
    return " ".join(filter(None, parts))


def _constraints(column: Node) -> Node:
    """All of a column's, as one."""
    merged = Node("constraints", column.file, column.line)
    merged.children = [child for node in column.all("constraints") for child in node.children]
    merged.all("notNullConstraintName", "primaryKeyName", "uniqueConstraintName", "foreignKeyName", "deleteCascade")
    merged.all("deferrable", "initiallyDeferred", "references", "referencedTableName", "referencedColumnNames")
    merged.all("referencedTableSchemaName", "referencedTableCatalogName")
    return merged


def _named(name: str, database: Database) -> str:
    return f"CONSTRAINT {database.name(name)} " if name else ""


def _foreign_key(column: Node, rules: Node, target: str, database: Database) -> str:
    start = f"{_named(rules.get('foreignKeyName'), database)}FOREIGN KEY ({database.name(column.require('name'))})"
    return f"{start} REFERENCES {target}{' ON DELETE CASCADE' * rules.flag('deleteCascade')}"


def _comments(table: str, columns: list[Node], database: Database) -> Iterator[str]:
    for column in columns:
        if database.is_postgres and _remarks(column):
            yield f"COMMENT ON COLUMN {table}.{fill('{name:name} IS {remarks:text}', column, database)}"


def _create_table(node: Node, database: Database) -> Iterator[str]:
    columns, table, kind = node.all("column"), database.table(node), node.get("tableType").upper()
    definitions, foreign_keys, options = [], [], ""
    primary_key: list[str] = []
    key_name, key_options = "", ""
    unique: dict[str | int, list[str]] = {}
    for column in columns:
        rules, name = _constraints(column), column.require("name")
        database.value(column, "value")
        is_serial = re.match(r"(?i)(?:big|small)?serial[48]?\b|(?:big)?int\w* identity$", column.get("type"))
        is_identity, is_key = column.flag("autoIncrement") or bool(is_serial), rules.flag("primaryKey")
        is_nullable = rules.flag("nullable", True) and not is_key
        definitions.append(_column(column, database, is_identity=is_identity, is_nullable=is_nullable))
        if is_identity and not database.is_postgres:
            options = fill("[ AUTO_INCREMENT={startWith}]", column, database) or options
        if is_key:
            # MySQL wants the column that counts up to be the first of the key.
            primary_key.insert(0 if is_identity and not database.is_postgres else len(primary_key), name)
            if len(primary_key) == 1:
                key_name, key_options = rules.get("primaryKeyName"), fill(_DEFERRED, rules, database)
        if rules.flag("unique"):
            unique.setdefault(rules.get("uniqueConstraintName") or len(definitions), []).append(name)
        if target := rules.get("references"):
            target = (
                target
                if "." in target or not database.default_schema
                else f"{database.name(database.default_schema)}.{target}"
            )
        elif rules.get("referencedTableName") and rules.get("referencedColumnNames"):
            target = fill("{referencedTableName:table} ({referencedColumnNames:names})", rules, database)
        if target:
            foreign_keys.append(_foreign_key(column, rules, target, database) + fill(_DEFERRED, rules, database))
    if primary_key:
        key_name = key_name or f"{node.require('tableName')[:58]}_pkey"
        key = f"PRIMARY KEY ({database.names(','.join(primary_key))})"
        definitions.append(f"{_named(key_name, database)}{key}{key_options}" if database.is_postgres else key)
    definitions += foreign_keys
    for label, names in sorted(unique.items(), key=lambda item: isinstance(item[0], str)):
        definitions.append(
            f"{_named(label if isinstance(label, str) else '', database)}UNIQUE ({database.names(','.join(names))})"
        )
    if not database.is_postgres:
        options += fill("[ COMMENT={remarks:text}]", node, database)
    created = database.name(node.require("tableName")) if "TEMP" in kind else table
    start = f"CREATE {kind} TABLE{' IF NOT EXISTS' * node.flag('ifNotExists')}".replace("  ", " ")
    yield f"{start} {created} ({', '.join(definitions)}){options}"
    if database.is_postgres and _remarks(node):
        yield fill(_TEMPLATES["setTableRemarks"][0], node, database)
    yield from _comments(table, columns, database)


def _add_column(node: Node, database: Database) -> Iterator[str]:
    columns, table, added, after = node.all("column"), database.table(node), [], []
    if not columns:
        raise node.error("addColumn needs a column")
    for column in columns:
        rules, name = _constraints(column), database.name(column.require("name"))
        column_type, is_nullable = database.type(column.get("type")), rules.flag("nullable", True)
        value, is_key = database.value(column, "value"), rules.flag("primaryKey")
        # The rows that are there get their value before the column becomes NOT NULL.
        starts_nullable = (is_nullable or value is not None) and not is_key
        definition = _column(column, database, is_identity=column.flag("autoIncrement"), is_nullable=starts_nullable)
        place = "" if database.is_postgres else fill("[ AFTER {afterColumn:name}]", column, database)
        column.all("afterColumn")
        added.append(f"ADD {definition}{' PRIMARY KEY' * is_key}{place}")
        if rules.flag("unique"):
            after.append(
                f"ALTER TABLE {table} ADD {_named(rules.get('uniqueConstraintName'), database)}UNIQUE ({name})"
            )
        target = rules.get("references") or fill("[{referencedTableName}][({referencedColumnNames})]", rules, database)
        if found := _REFERENCES.fullmatch(target):
            other = database.qualified(found["schema"] or database.default_schema, found["table"])
            key = _foreign_key(column, rules, f"{other} ({database.name(found['column'])})", database)
            after.append(f"ALTER TABLE {table} ADD {key}")
        elif rules.get("references") or "(" in target:
            raise column.error(f"a reference is written table(column), not {target}")
        if value is not None:
            after.append(f"UPDATE {table} SET {name} = {value}")
            required = f"ALTER COLUMN {name} SET" if database.is_postgres else f"MODIFY {name} {column_type}"
            after += [] if is_nullable else [f"ALTER TABLE {table} {required} NOT NULL"]
    yield from (f"ALTER TABLE {table} {part}" for part in (added if database.is_postgres else [", ".join(added)]))
    yield from after
    yield from _comments(table, columns, database)


def _drop_column(node: Node, database: Database) -> Iterator[str]:
    columns = node.all("column")
    for column in columns:
        column.all("type")
    names = [column.require("name") for column in columns] or [node.require("columnName")]
    yield f"ALTER TABLE {database.table(node)} {', '.join(f'DROP COLUMN {database.name(name)}' for name in names)}"


def _add_not_null(node: Node, database: Database) -> Iterator[str]:
    if (value := database.value(node, "defaultNullValue", database.type(node.get("columnDataType")))) is not None:
        table, column = database.table(node), database.name(node.require("columnName"))
        yield f"UPDATE {table} SET {column} = {value} WHERE {column} IS NULL"
    yield from _from_template(node, database)


def _add_default(node: Node, database: Database) -> Iterator[str]:
    node.all("columnDataType")
    value = database.value(node, "defaultValue") or "NULL"
    if sequence := node.get("defaultValueSequenceNext"):
        value = f"nextval({quoted(database.qualified(database.schema(node, ''), sequence))})"
    elif not database.is_postgres and (function := node.get("defaultValueComputed")):
        value = function if function.startswith("(") else f"({function})"
    yield f"{fill(_COLUMN, node, database)} SET DEFAULT {value}"
    if sequence and database.is_postgres:
        owned = "ALTER SEQUENCE {defaultValueSequenceNext:table} OWNED BY {tableName:table}.{columnName:name}"
        yield fill(owned, node, database)


def _add_auto_increment(node: Node, database: Database) -> Iterator[str]:
    node.all("columnDataType", "incrementBy", "generationType")
    if not database.is_postgres:
        yield fill(_MODIFY + " AUTO_INCREMENT[, AUTO_INCREMENT={startWith}]", node, database)
        return
    names = node.require("tableName"), node.require("columnName")
    name = f"{'_'.join(names)}_seq"
    sequence = database.qualified(database.schema(node, ""), name)
    options = fill("[ START WITH {startWith}][ INCREMENT BY {incrementBy}]", node, database)
    yield f"CREATE SEQUENCE IF NOT EXISTS {sequence}{options}"
    yield fill(_COLUMN + " SET NOT NULL", node, database)
    yield f"{fill(_COLUMN, node, database)} SET DEFAULT nextval({quoted(sequence)})"
    yield f"ALTER SEQUENCE {sequence} OWNED BY {fill('{tableName:table}.{columnName:name}', node, database)}"


def _add_foreign_key(node: Node, database: Database) -> Iterator[str]:
    if node.get("onDelete"):
        node.children = [child for child in node.children if child.name != "deleteCascade"]
    is_validated = node.flag("validate", True) or not database.is_postgres
    yield from (sql if is_validated else f"{sql} NOT VALID" for sql in _from_template(node, database))


def _drop_primary_key(node: Node, database: Database) -> Iterator[str]:
    node.all("dropIndex")
    table, name = database.table(node), node.get("constraintName")
    if not database.is_postgres:
        yield f"ALTER TABLE {table} DROP PRIMARY KEY"
    else:
        yield f"ALTER TABLE {table} DROP CONSTRAINT {database.name(name)}" if name else _drop_all(table, "p")


def _drop_foreign_keys(node: Node, database: Database) -> Iterator[str]:
    table, schema = database.table(node, "baseTableName"), database.schema(node, "baseTableName")
    if database.is_postgres:
        yield _drop_all(table, "f")
        return
    yield (
        f"SET SESSION group_concat_max_len = 1000000; SET @headwater = (SELECT coalesce(concat("
        f"{database.text(f'ALTER TABLE {table} ')}, group_concat('DROP FOREIGN KEY `', constraint_name, '`')), 'DO 0') "
        "FROM information_schema.referential_constraints WHERE constraint_schema = "
        f"{database.text(schema) if schema else 'database()'} AND table_name = "
        f"{database.text(node.require('baseTableName'))}); PREPARE headwater FROM @headwater; EXECUTE headwater"
    )


def _drop_all(table: str, kind: str) -> str:
    """PostgreSQL drops a constraint only by its name."""
    listed = f"SELECT conname FROM pg_constraint WHERE conrelid = {quoted(table)}::regclass AND contype = '{kind}'"
    drop = f"EXECUTE {quoted(f'ALTER TABLE {table} DROP CONSTRAINT ')} || quote_ident(found_name)"
    return f"DO {quoted(f'DECLARE found_name text; BEGIN FOR found_name IN {listed} LOOP {drop}; END LOOP; END')}"


def _create_index(node: Node, database: Database) -> Iterator[str]:
    keys = []
    for column in node.all("column"):
        name = column.require("name")
        column.all("type")
        database.value(column, "defaultValue")  # Generated changelogs repeat it here, to no effect.
        key = name if column.flag("computed", "(" in name) else database.name(name)
        keys.append(key + " DESC" * column.flag("descending"))
    start = fill("CREATE[ UNIQUE{unique:flag}] INDEX[ {indexName:name}] ON {tableName:table}", node, database)
    method = fill("[ USING {using}]", node, database)
    if not re.search("primaryKey|foreignKey|uniqueConstraint", node.get("associatedWith")):
        yield f"{start}{method * database.is_postgres} ({', '.join(keys)})"


_GENERATORS: dict[str, Callable[[Node, Database], Iterator[str]]] = {
    "createTable": _create_table,
    "addColumn": _add_column,
    "dropColumn": _drop_column,
    "addNotNullConstraint": _add_not_null,
    "addDefaultValue": _add_default,
    "addAutoIncrement": _add_auto_increment,
    "addForeignKeyConstraint": _add_foreign_key,
    "dropPrimaryKey": _drop_primary_key,
    "dropAllForeignKeyConstraints": _drop_foreign_keys,
    "createIndex": _create_index,
}

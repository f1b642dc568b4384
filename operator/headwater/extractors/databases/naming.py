"""Small edits to SQL that a server printed. They leave the rest of the text as it is.

Gives the proxy's tables, and the names inside its SQL, the names that they have in production.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from sqlglot import TokenType, exp, tokenize
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token

from headwater.extractors.databases.adapter import Contents, RelationRow, by_relation
from headwater.extractors.sql.scope import Table
from headwater.model.redaction import redact, redact_urls
from headwater.model.scans import Selection
from headwater.model.uri import Uri

_Edit = tuple[int, int, str]
"""From where, up to where, and the new text."""

_QUOTED_OR_BRACKET = re.compile(r"""'(?:[^']|'')*'|`[^`]*`|\[[^]]*]|"[^"]*"|[()]""")
_BEFORE_A_TABLE = {TokenType.FROM, TokenType.JOIN, TokenType.STRAIGHT_JOIN, TokenType.ONLY}

_PLAIN_IN_POSTGRES = re.compile(r"[a-z_][a-z0-9_]*")


def unwrapped(expression: str) -> str:
    """Without the brackets that servers put around a whole expression."""
    while expression.startswith("(") and _closing_bracket(expression) == len(expression) - 1:
        expression = expression[1:-1]
    return expression


def masked(sql: str, dialect: str) -> str:
    """Without the credentials in its strings and comments. A column that is called password stays."""
    if "password" not in sql.lower():
        return redact_urls(sql)
    try:
        tokens = tokenize(sql, dialect)
    except TokenError:
        return redact(sql)
    edits: list[_Edit] = []
    for index, token in enumerate(tokens):
        if _is_string(token):
            before = [each.text.lower() for each in tokens[max(index - 2, 0) : index]]
            text = "***" if token.text and before == ["password", "="] else redact(token.text)
            if text != token.text:
                edits.append((token.start, token.end + 1, _quoted(text)))
    between = zip([0, *(each.end + 1 for each in tokens)], [*(each.start for each in tokens), len(sql)], strict=True)
    edits += [(start, end, redact(sql[start:end])) for start, end in between if sql[start:end].strip()]
    return redact_urls(_edited(sql, edits))


def requalified(
    sql: str, dialect: str, old: str, new: str | None, *, columns: Collection[str], least_parts: int = 2
) -> str:
    """With `new`, or nothing, wherever the database or schema `old` qualifies a name.

    `columns` are all that the database has, in lower case. They help where a table or alias is called `old` too.
    """
    if old.lower() not in sql.lower():
        return sql
    try:
        tokens = tokenize(sql, dialect)
    except TokenError:
        return sql

    def is_old(token: Token) -> bool:
        return token.text.lower() == old.lower() if dialect == "tsql" else token.text == old

    names = list(_dotted_names(tokens))
    is_also_a_table = any(is_old(parts[-1]) for _, parts in names)
    aliases = {parts[0].text.lower() for _, parts in names if len(parts) == 1}

    def is_a_column(before: Token | None, parts: list[Token]) -> bool:
        last = parts[-1].text.lower()
        could_be = len(parts) == 2 and is_also_a_table and (last in columns or last in aliases or last == "*")
        return could_be and not (before and before.token_type in _BEFORE_A_TABLE)

    edits: list[_Edit] = [
        (parts[0].start, parts[0].end + 1, new) if new else (parts[0].start, parts[1].start, "")
        for before, parts in names
        if len(parts) >= least_parts and is_old(parts[0]) and not is_a_column(before, parts)
    ]
    for index, token in enumerate(tokens):  # As in nextval('audit.log_id_seq'::regclass).
        if _is_string(token) and [each.text for each in tokens[index + 1 : index + 3]] == ["::", "regclass"]:
            edits.append((token.start, token.end + 1, _quoted(requalified(token.text, dialect, old, new, columns=()))))
    return _edited(sql, edits)


def _dotted_names(tokens: list[Token]) -> Iterator[tuple[Token | None, list[Token]]]:
    """The parts of each name, and what stands before it apart from brackets. In db..table a dot is a part."""
    before, index = None, 0
    while index < len(tokens):
        parts = [tokens[index]]
        index += 1
        while index + 1 < len(tokens) and tokens[index].token_type == TokenType.DOT:
            parts.append(tokens[index + 1])
            index += 1 if parts[-1].token_type == TokenType.DOT else 2
        if not _is_string(parts[0]):
            yield before, parts
        if parts[-1].token_type != TokenType.L_PAREN:
            before = parts[-1]


def _closing_bracket(expression: str) -> int | None:
    depth = 0
    for found in _QUOTED_OR_BRACKET.finditer(expression):
        depth += {"(": 1, ")": -1}.get(found[0], 0)
        if depth == 0:
            return found.start()
    return None


def _is_string(token: Token) -> bool:
    return token.token_type.name.endswith("STRING")


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _edited(sql: str, edits: list[_Edit]) -> str:
    pieces, position = [], 0
    for start, end, text in sorted(edits):
        pieces += [sql[position:start], text]
        position = end
    return "".join([*pieces, sql[position:]])


class Naming:
    def __init__(self, contents: Contents, selection: Selection, proxy_schema: str | None) -> None:
        self._platform = platform = selection.database.platform
        assert platform.engine
        assert platform.dialect
        self._engine, self.dialect = platform.engine, platform.dialect.name
        self._server = replace(selection.database, name="")
        self._proxy_database, self._database = contents.database, selection.database.parts[0]
        self._schemas = {proxy_schema: selection.schemas[0]} if proxy_schema else {}
        self._column_names = {column.name.lower() for column in contents.columns}
        # The proxy's own schema of production's name is not production's, if another stands for that.
        hidden = set(self._schemas.values()) - set(self._schemas)
        relations = [row for row in contents.relations if row.schema_name not in hidden]
        uris = {row.relation: self._uri(self._proxy_database, row.schema_name, row.name) for row in relations}
        self.assets: list[tuple[Uri, RelationRow]] = [(uris[row.relation], row) for row in relations if row.is_asset]

        columns = by_relation(contents.columns)
        owners = {row.relation for _, row in self.assets}
        self._tables: dict[Uri, Table] = {}
        for row in relations:
            owner = row.partition_of or row.relation
            names = [column.name for column in columns[owner]]
            self._tables[uris[row.relation]] = Table(str(uris[owner]) if owner in owners else None, names or None)

    def table(self, database: str, schema: str | None, name: str) -> tuple[str, Table | None]:
        """The URI of a table that the proxy names, and the table if it is known. A partition stands for its parent."""
        uri = self._uri(database, schema, name)
        table = self._look_up(uri)
        return (table and table.uri) or str(uri), table

    def find(self, name: tuple[str, ...], view: RelationRow) -> Table | None:
        """What a name means in a view's definition, once that has been through `sql`."""
        if len(name) > 1 or not self._platform.has_schemas:
            parts = name if len(name) == len(self._engine.levels) else (self._database, *name)
            return self._look_up(self._server.child(*parts))
        own_schema = [view.schema_name] if self.dialect == "tsql" else []
        search_path = [*own_schema, self._platform.default_schema, self._platform.system_schema]
        uris = (self._uri(self._proxy_database, schema, name[0]) for schema in search_path)
        return next((self._tables[uri] for uri in uris if uri in self._tables), None)

    def sql(self, text: str) -> str:
        """SQL of the proxy as production would print it, and with no credential."""
        is_postgres, columns = self.dialect == "postgres", self._column_names
        if not is_postgres and not self._is_same(self._proxy_database, self._database):
            new, least_parts = self._spelled(self._database), len(self._engine.levels)
            text = requalified(text, self.dialect, self._proxy_database, new, columns=columns, least_parts=least_parts)
        for old, schema in self._schemas.items():
            is_implied = is_postgres and schema == self._platform.default_schema
            text = requalified(text, self.dialect, old, None if is_implied else self._spelled(schema), columns=columns)
        return masked(text, self.dialect)

    def _uri(self, database: str, schema: str | None, name: str) -> Uri:
        if self._is_same(database, self._proxy_database):
            database, schema = self._database, schema and self._schemas.get(schema, schema)
        return self._server.child(*filter(None, (database, schema, name)))

    def _look_up(self, uri: Uri) -> Table | None:
        database, *schema, _ = uri.parts
        if self._is_same(database, self._database):
            return self._tables.get(uri)
        is_system = database.lower() in self._platform.system_databases or schema in (["sys"], ["information_schema"])
        return Table(None if is_system else str(uri), None)

    def _is_same(self, database: str, other: str) -> bool:
        return database.lower() == other.lower() if self._engine.case == "ignored" else database == other

    def _spelled(self, name: str) -> str:
        is_plain = self.dialect == "postgres" and _PLAIN_IN_POSTGRES.fullmatch(name)
        return exp.to_identifier(name, quoted=not is_plain).sql(self.dialect)

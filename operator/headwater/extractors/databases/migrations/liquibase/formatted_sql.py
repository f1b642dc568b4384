"""A changelog in SQL, whose comments are directives. It gives the same tree as the other kinds."""

import re
from collections.abc import Iterator

from headwater.extractors.databases.migrations.liquibase.tree import Node

HEADER = re.compile(r"^[ \t]*--[ \t]*liquibase[ \t]*formatted", re.IGNORECASE | re.MULTILINE)

_DIRECTIVE = re.compile(
    r"\s*--\s*(?:(?P<property>property\s(?=.*:.*\s.*:))|(?P<changeset>changeset)|(?P<options>preconditions)"
    r"|precondition-(?P<check>[\w-]+)|ignoreLines:(?P<ignore>\w+)|(?P<include>include(?:All)?\s+(?:file|path):)"
    r"|(?P<comment>rollback\s|comment:?\s|validCheckSum:?\s))(?P<rest>.*)",
    re.IGNORECASE,
)
_ONE_DASH = re.compile(r"\s*-\s*(?:changeset\s|property\s+\w+:|rollback\s|precondition|ignoreLines:)", re.IGNORECASE)
_ROLLBACK_BLOCK = re.compile(r"\s*/\*\s*liquibase\s*rollback\s*$", re.IGNORECASE)
_IDENTITY = re.compile(r'\s+(?P<author>"[^"]+"|[^:]+):(?P<id>"[^"]+"|\S+)(?P<rest>.*)')
_ATTRIBUTE = re.compile(r'(?<!\S)(\w+):(?:(?:(?<=dbms:)|(?<=name:)|(?<=value:))\s*)?("[^"]*"|\S*)')
_SQL_CHECK = re.compile(r"""\s*(?:expectedResult:)?(?:(\w+)|'([^']+)'|"([^"]+)") (.*)""", re.IGNORECASE)

_OF_SQL = ("splitStatements", "stripComments", "endDelimiter")
_SPELLINGS = {
    name.lower(): name
    for name in (
        *_OF_SQL,
        *("runOnChange", "runAlways", "runInTransaction", "failOnError", "runWith", "runOrder", "logicalFilePath"),
        *("contextFilter", "rollbackSplitStatements", "rollbackEndDelimiter", "onFail", "onError", "onSqlOutput"),
        "onUpdateSQL",
    )
} | {"table": "tableName", "view": "viewName", "schema": "schemaName"}


def parse_sql(file: str, text: str) -> Node:
    """Without the header on its first line, the whole file is one changeset."""
    root = Node("databaseChangeLog", file, 1)
    if not HEADER.match(text.lstrip()):
        identity = [Node("id", file, 1, "raw"), Node("author", file, 1, "includeAll")]
        root.children.append(Node("changeSet", file, 1, children=[*identity, Node("sql", file, 1, text)]))
        return root
    bodies: list[tuple[Node, list[str]]] = []
    checks = None
    for number, line in enumerate(_without_ignored(file, text), 1):
        here, found = Node("", file, number), _DIRECTIVE.match(line)
        if _ONE_DASH.match(line):
            raise here.error("a directive starts with two dashes")
        if found and found["include"]:
            raise here.unsupported("an include in SQL")
        if found and found["property"]:
            root.children.append(Node("property", file, number, children=_attributes(here, found["rest"])))
        elif found and found["changeset"]:
            changeset, sql, checks = _changeset(here, found["rest"])
            root.children.append(changeset)
            bodies.append((sql, []))
            continue
        elif found and checks and found["options"]:
            checks.children = _attributes(here, found["rest"])  # Liquibase too forgets the checks above this line.
        elif found and checks and found["check"]:
            checks.children.append(_precondition(here, found["check"], found["rest"]))
        if bodies:
            bodies[-1][1].append("" if found else line)
    for sql, lines in bodies:
        sql.text = "\n".join(lines)
    return root


def _without_ignored(file: str, text: str) -> Iterator[str]:
    """Every line, with the ignored ones and the rollback blocks blank."""
    lines = enumerate(text.split("\n"), 1)
    for number, line in lines:
        found = _DIRECTIVE.match(line)
        ignore = found and found["ignore"]
        if not (ignore or _ROLLBACK_BLOCK.match(line)):
            yield line
            continue
        if ignore and not re.fullmatch(r"start|\d{1,9}", ignore):
            raise Node("", file, number).error(f"ignoreLines takes a number or start, not {ignore}")
        yield ""
        if ignore and ignore.isdigit():
            yield from ("" for _ in zip(range(int(ignore)), lines, strict=False))
            continue
        for _, skipped in lines:
            yield ""
            if re.search(r"^--\s*(?i:ignoreLines):end\s*$" if ignore else r"\*/\s*$", skipped):
                break
        else:
            if not ignore:
                raise Node("", file, number).error("this rollback comment is never closed")


def _changeset(here: Node, line: str) -> tuple[Node, Node, Node]:
    """The changeset, and the places in it for its SQL and its preconditions."""
    if not (found := _IDENTITY.match(line)):
        raise here.error("a changeset starts with --changeset author:id")
    attributes = [Node(name, here.file, here.line, found[name].strip('"')) for name in ("author", "id")]
    # Liquibase reads runOrder only in its other formats.
    attributes += [node for node in _attributes(here, found["rest"]) if node.name != "runOrder"]
    sql = Node("sql", here.file, here.line, "", [node for node in attributes if node.name in _OF_SQL], here.line + 1)
    checks = Node("preConditions", here.file, here.line)
    own = [node for node in attributes if node.name not in _OF_SQL]
    return Node("changeSet", here.file, here.line, children=[*own, checks, sql]), sql, checks


def _precondition(here: Node, kind: str, rest: str) -> Node:
    if kind in ("table-exists", "view-exists"):
        return Node(kind.replace("-e", "E"), here.file, here.line, children=_attributes(here, rest))
    if kind != "sql-check":
        raise here.unsupported(f"the precondition {kind}")
    if not (found := _SQL_CHECK.match(rest)):
        raise here.error("write it as --precondition-sql-check expectedResult:0 SELECT ...")
    expected = Node("expectedResult", here.file, here.line, found[1] or found[2] or found[3])
    return Node("sqlCheck", here.file, here.line, found[4], [expected])


def _attributes(here: Node, line: str) -> list[Node]:
    """Quotes around a property's value are part of it."""
    pairs = ((_SPELLINGS.get(name.lower(), name.lower()), value) for name, value in _ATTRIBUTE.findall(line))
    return [Node(name, here.file, here.line, value if name == "value" else value.strip('"')) for name, value in pairs]

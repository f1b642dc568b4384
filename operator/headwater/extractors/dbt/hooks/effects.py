"""What a node's hooks do: the values that they move, what they grant, and whether they may alter a table."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from headwater.extractors.dbt.grants import principal_of, privileges_of
from headwater.extractors.dbt.hooks.templates import HookTemplates
from headwater.extractors.dbt.hooks.writes import Write, writes_of
from headwater.extractors.dbt.manifest import Manifest, Node, as_dict
from headwater.extractors.dbt.project import Project
from headwater.extractors.dbt.queries import UNKNOWN
from headwater.extractors.sql.dialects import rules_of
from headwater.extractors.sql.inputs import UntraceableError
from headwater.extractors.sql.quiet import quietly
from headwater.model.grants import Grant

# By a statement's words, with ? for each quoted name and each text.
_HARMLESS = re.compile(
    r"(analy[sz]e|vacuum|optimize|cluster|reindex|refresh|comment|set|reset|begin|start|commit|end|lock|notify|use"
    r"|truncate|revoke|checkpoint|update statistics|compute|msck|alter (session|warehouse|index)|create schema"
    r"|(create|drop) (unique |clustered |nonclustered |columnstore )*(index|statistics)|grant (usage|create|connect))\b"
)
_ALTER = re.compile(r"alter (?:materialized |dynamic )?(?:table|view) ")
_CHANGES_COLUMNS = re.compile(
    r"\b(rename|swap|exchange|replace|type|modify|change|using"
    r"|(add|drop) (?!constraint|primary|foreign|unique|check|index|key|not null|default|search|row access|partition))"
)
_KINDS_OF_RELATION = ("TABLE", "VIEW")


@dataclass
class Effects:
    """What the hooks of one node do."""

    writes: list[Write] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    dropped: set[str] = field(default_factory=set)
    """The columns that they drop from the node's relation, or rename."""
    named: set[str] = field(default_factory=set)
    """The words, in lower case, of the statements that name the node's relation."""


class Hooks:
    def __init__(self, project: Project, manifest: Manifest) -> None:
        self._project, self._templates = project, HookTemplates(project, manifest)
        self._rules = rules_of(project.warehouse.dialect)
        self.of: dict[str, Effects] = defaultdict(Effects)
        """By unique id. on-run-start and on-run-end are nodes of their own."""
        self.grants: dict[str, list[Grant]] = defaultdict(list)
        """By the URI of one of the project's relations."""
        self._granted: set[str] = set()
        for node in (*project.builders, *project.of_type("operation")):
            for kind, template in _hooks_of(node):
                try:
                    with quietly():
                        self._read(self._templates.sql(template, node), node, kind)
                except Exception:  # sqlglot raises all kinds for SQL that it half understands.
                    self._gap(node, f"{kind} could not be understood, so it may alter tables or move values.")

    def _gap(self, node: Node, text: str) -> None:
        gaps = self.of[node.unique_id].gaps
        gaps += [text] * (text not in gaps)

    def _read(self, sql: str, node: Node, kind: str) -> None:
        statements: list[list[Token]] = [[]]
        for token in self._rules.dialect.tokenize(sql):
            if token.token_type == TokenType.SEMICOLON:
                statements.append([])
            else:
                statements[-1].append(token)
        failure = None
        for tokens in filter(None, statements):
            try:
                self._statement(tokens, sql, node, kind)
            except Exception as error:  # The other statements still count.
                failure = error
        if failure:
            raise failure

    def _statement(self, tokens: list[Token], sql: str, node: Node, kind: str) -> None:
        is_quoted = (TokenType.STRING, TokenType.IDENTIFIER)
        words = " ".join("?" if token.token_type in is_quoted else token.text.lower() for token in tokens)
        own = self._project.output_uri(node) if node.resource_type != "operation" else None
        named = {word for token in tokens for word in re.findall(r"[\w$]+", token.text.lower())}
        if own and self._project.name_of(node)[-1].lower() in named and not words.startswith("drop "):
            self.of[node.unique_id].named |= named
        if _HARMLESS.match(words) or (_ALTER.match(words) and not _may_change_columns(words)):
            return
        if words.startswith("grant "):
            self._grant(tokens, sql, node, kind)
            return
        [statement] = self._rules.dialect.parser(max_nodes=20_000 + 10 * len(tokens)).parse(tokens, sql)
        if _ALTER.match(words):
            self._alter(statement, node, kind)
            return
        if isinstance(statement, exp.Select) and not statement.find(exp.Anonymous, exp.Into) and UNKNOWN not in words:
            return
        if isinstance(statement, exp.Drop) and all(map(self._is_scratch, statement.find_all(exp.Table))):
            return
        if not statement or any(UNKNOWN in table.sql().lower() for table in statement.find_all(exp.Table)):
            raise UntraceableError("a table's name is not known")
        self.of[node.unique_id].writes += writes_of(statement, self._project.warehouse.dialect)

    def _is_scratch(self, table: exp.Table) -> bool:
        return UNKNOWN not in table.sql().lower() and self._uri(table) not in self._project.by_relation

    def _uri(self, table: exp.Table) -> str | None:
        return self._project.relation_uri(self._rules.table_name(table))

    def _alter(self, statement: exp.Expr | None, node: Node, kind: str) -> None:
        if not isinstance(statement, exp.Alter) or UNKNOWN in statement.this.sql().lower():
            raise UntraceableError("the table is not known")
        altered = self._project.by_relation.get(self._uri(statement.this) or "", [node])[0]
        whose = kind if altered is node or node.resource_type == "operation" else f"A hook of {node.name}"
        self._gap(altered, f"{whose} may alter the columns of {statement.this.name}.")
        if self._uri(statement.this) in self._project.by_relation and "pre-hook" not in kind:
            for action in statement.args.get("actions") or []:
                if isinstance(action, exp.RenameColumn) or action.args.get("kind") == "COLUMN":
                    columns = [action.this] if action.this else action.args.get("tables") or []
                    self.of[altered.unique_id].dropped.update(map(self._rules.spelled, columns))

    def _grant(self, tokens: list[Token], sql: str, node: Node, kind: str) -> None:
        text = sql[tokens[0].start : tokens[-1].end + 1]
        if UNKNOWN in text:
            self._gap(node, f"{kind} grants access, and it is not known on what or to whom.")
            return
        if text in self._granted:  # Each model may grant on all of its schema.
            return
        # sqlglot does not parse ALL TABLES IN SCHEMA.
        wide = re.subn(r"(?i)\bon\s+(?:all|future)\s+(?:tables|views)\s+in\s+schema\b", "on schema", text)
        statement = self._rules.dialect.parse(wide[0])[0]
        if not isinstance(statement, exp.Grant):
            raise UntraceableError("the grant was not understood")
        name = self._rules.table_name(statement.args["securable"])
        if wide[1]:
            key = self._project.warehouse.key
            tables = (one for one in self._project.builders if not one.is_ephemeral)
            inside = (one for one in tables if key(self._project.name_of(one)[:-1])[-len(name) :] == key(name))
            uris = [self._project.output_uri(one) for one in inside]
        elif str(statement.args.get("kind") or "TABLE").upper() in _KINDS_OF_RELATION:
            uris = [self._project.relation_uri(name) or ""]
        else:
            return
        for given in statement.args["privileges"]:
            if (privileges := privileges_of(given.name)) is None or "" in uris:
                raise UntraceableError("the privilege or the table is not known")
            columns = [self._rules.spelled(column) for column in given.expressions]
            for who in statement.args["principals"]:
                principal = principal_of(who.name, self._project.warehouse, is_quoted=who.this.quoted)
                for uri in uris:
                    self.grants[uri].append(Grant(principal=principal, privileges=privileges, columns=columns))
        self._granted.add(text)


def _may_change_columns(words: str) -> bool:
    """A masking policy or a tag is set with ALTER COLUMN or MODIFY COLUMN too."""
    rest = re.sub(r"\bmodify column \S+ (un)?set (masking policy|tag)\b.*|\bowner to \S+", "", words)
    return UNKNOWN in rest or bool(_CHANGES_COLUMNS.search(re.sub(r"\([^()]*\)", "()", rest)))


def _hooks_of(node: Node) -> Iterator[tuple[str, str]]:
    """What each is called at the start of a sentence, and its template."""
    if node.resource_type == "operation":
        yield f"The hook {node.name}", node.raw_code
    for kind in ("pre-hook", "post-hook") if not node.is_ephemeral else ():
        given = node.config.get(kind) or node.config.get(kind.replace("-", "_")) or []
        for hook in given if isinstance(given, list) else [given]:
            yield f"A {kind}", str(as_dict(hook).get("sql") or "") if isinstance(hook, dict) else str(hook)

"""Finds the names under which a project's files import one another.

Has mypy check a project. Installed packages are not looked at, so every machine gives the same answer.

Ways around mypy's syntax trees. Its visitors are compiled, and cannot be subclassed.

What is where in a checked project: who calls whom, and what its constants are.
"""

import importlib.util
import os
import re
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from mypy import build, nodes, types
from mypy.errors import CompileError
from mypy.modulefinder import BuildSource
from mypy.nodes import Expression, MypyFile
from mypy.options import Options
from mypy.server.subexpr import get_subexpressions
from mypy.types import Type

from headwater.extractors.code.events import project_files
from headwater.extractors.sdk.files import read_bytes
from headwater.model.errors import InvalidInputError

_IMPORT = re.compile(r"^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+import[ \t(]+(\w*)|import[ \t]+([\w.]+))", re.MULTILINE)

_COMPLAINT = re.compile(r"(?P<file>.+?):(?:(?P<line>\d+):)?(?:\d+:)? error: (?P<cause>.*?)(?:  \[[\w-]+\])?")
_NEWEST_SYNTAX = (3, 14)

_MAX_ALIASES = 8


def module_names(texts: Mapping[PurePosixPath, str]) -> dict[PurePosixPath, str]:
    """A project does not say what is on its path, so its own imports must tell."""
    imported = set()
    for text in texts.values():
        for package, member, plain in _IMPORT.findall(text):
            parts = (plain or f"{package}.{member}").split(".")
            imported |= {tuple(parts[:1]), tuple(parts[:2])}
    names: dict[str, PurePosixPath] = {}
    for path in sorted(texts, key=lambda each: (len(each.parts), each)):
        name = _name(path, texts, imported)
        whole = ".".join(re.sub(r"\W", "_", part) for part in ("_project", *_parts(path)))
        names[name if name and name not in names else whole] = path
    return {path: name for name, path in names.items()}


def _parts(path: PurePosixPath) -> tuple[str, ...]:
    return path.parent.parts if path.stem == "__init__" else path.with_suffix("").parts


def _name(path: PurePosixPath, paths: Collection[PurePosixPath], imported: set[tuple[str, ...]]) -> str | None:
    parts, folders = _parts(path), path.parent.parts
    # It begins at its outermost package or above, since folders without an __init__.py can be imported too.
    packages = [at for at in range(len(folders)) if PurePosixPath(*folders[: at + 1], "__init__.py") in paths]
    latest = packages[0] if packages else len(parts) - 1
    usable = [
        start
        for start in range(latest + 1)
        if all(map(str.isidentifier, parts[start:-1])) and parts[start] not in sys.stdlib_module_names
    ]
    for is_evident in (
        lambda start: start < latest and (parts[start], parts[start + 1]) in imported,
        lambda start: (parts[start],) in imported and start == latest,
        lambda start: (parts[start],) in imported or (start == latest and bool(packages)),
        lambda start: True,
    ):
        if (found := next(filter(is_evident, usable), None)) is not None:
            return ".".join(parts[found:])
    return None


@dataclass(frozen=True)
class Broken:
    path: PurePosixPath
    line: int
    cause: str
    text: str


@dataclass(frozen=True)
class Checked:
    files: dict[PurePosixPath, MypyFile]
    types: Mapping[Expression, Type]
    broken: list[Broken]


def check_project(root: Path) -> Checked:
    texts, broken = {}, []
    for path in project_files(root, (".py", ".pyi")):
        if path.suffix == ".pyi" and (root / path).with_suffix(".py").exists():
            continue  # A stub counts only for a module that is compiled.
        content = read_bytes(root / path)
        try:
            texts[path] = _all_reachable(importlib.util.decode_source(content))
        except (SyntaxError, UnicodeDecodeError):
            broken.append(
                Broken(path, 0, "it is not in the encoding that it declares", content.decode(errors="replace"))
            )
    names = module_names(texts)
    while True:
        try:
            result = build.build(_sources(root, texts, names), _options(), alt_lib_path=os.devnull)
            return Checked({path: result.files[name] for path, name in names.items()}, result.types, broken)
        except CompileError as error:
            # mypy stops at a file that it cannot parse, so that one is emptied.
            found = {
                _path(each["file"], root): each for each in map(_COMPLAINT.fullmatch, error.messages[::-1]) if each
            }
            new = {path: each for path, each in found.items() if texts.get(path)}
            if not new:
                raise InvalidInputError(f"The project cannot be checked: {error.messages[0]}") from None
            broken += (Broken(path, int(each["line"] or 0), each["cause"], texts[path]) for path, each in new.items())
            texts |= dict.fromkeys(new, "")


def _all_reachable(text: str) -> str:
    """mypy passes over a file that a comment tells it to, and over the code for other platforms."""
    return re.sub(r"(?m)^#\s*(?:mypy:|type:\s*ignore)", "#", text).replace("sys.platform", "sys.prefix")


def _path(file: str, root: Path) -> PurePosixPath:
    return PurePosixPath(Path(os.path.relpath(file, root)).as_posix())


def _sources(root: Path, texts: Mapping[PurePosixPath, str], names: Mapping[PurePosixPath, str]) -> list[BuildSource]:
    sources = [BuildSource(str(root / path), name, texts[path]) for path, name in names.items()]
    packages = {name.rsplit(".", cut)[0] for name in names.values() for cut in range(1, name.count(".") + 1)}
    absent = sorted(packages - set(names.values()))
    return sources + [BuildSource(str(root / ".absent" / name / "__init__.py"), name, "") for name in absent]


def _options() -> Options:
    options = Options()
    options.preserve_asts = options.export_types = options.check_untyped_defs = True
    options.ignore_missing_imports = options.no_site_packages = True
    options.incremental = False
    options.python_executable = None
    options.python_version = _NEWEST_SYNTAX
    options.cache_dir = os.devnull
    return options


@dataclass(frozen=True, eq=False)
class Scope:
    """A function, or a module with the bodies of its classes."""

    path: PurePosixPath
    body: list[nodes.Statement]
    function: nodes.FuncDef | None = None


def scopes_in(scope: Scope) -> Iterator[Scope]:
    """It and all the functions inside it."""
    yield scope
    for statement in statements_in(scope.body):
        if function := as_function(statement):
            yield from scopes_in(Scope(scope.path, function.body.body, function))


def as_function(node: nodes.Node | None) -> nodes.FuncDef | None:
    if isinstance(node, nodes.OverloadedFuncDef):
        node = node.impl or next(iter(node.items), None)
    node = node.func if isinstance(node, nodes.Decorator) else node
    return node if isinstance(node, nodes.FuncDef) else None


def statements_in(body: list[nodes.Statement]) -> Iterator[nodes.Statement]:
    """At any depth, but not inside functions."""
    for statement in body:
        yield statement
        for block in blocks_of(statement):
            yield from statements_in(block.body)


def blocks_of(statement: nodes.Statement) -> list[nodes.Block]:
    blocks: list[nodes.Block | None] = []
    match statement:
        case nodes.IfStmt():
            blocks = [*statement.body, statement.else_body]
        case nodes.ForStmt() | nodes.WhileStmt():
            blocks = [statement.body, statement.else_body]
        case nodes.TryStmt():
            blocks = [statement.body, statement.else_body, *statement.handlers, statement.finally_body]
        case nodes.WithStmt():
            blocks = [statement.body]
        case nodes.MatchStmt():
            blocks = [*statement.bodies]
        case nodes.ClassDef():
            blocks = [statement.defs]
        case nodes.Block():
            blocks = [statement]
    return [block for block in blocks if block]


def calls_of(statement: nodes.Statement) -> list[nodes.CallExpr]:
    """Its own, and not those of the statements in it."""
    heads: list[nodes.Node] = [statement]
    match statement:
        case nodes.IfStmt() | nodes.WithStmt():
            heads = [*statement.expr]
        case nodes.ForStmt() | nodes.WhileStmt():
            heads = [statement.expr]
        case nodes.MatchStmt():
            heads = [statement.subject]
        case _ if blocks_of(statement) or as_function(statement):
            heads = []
    return [each for head in heads for each in get_subexpressions(head) if isinstance(each, nodes.CallExpr)]


def parameter_names(function: nodes.FuncDef) -> list[str]:
    return [each.variable.name for each in function.arguments]


@dataclass(frozen=True, eq=False)
class Call:
    scope: Scope
    expression: nodes.CallExpr


class Project:
    def __init__(self, checked: Checked) -> None:
        self._types, self.files = checked.types, checked.files
        self.scopes = [each for path, file in checked.files.items() for each in scopes_in(Scope(path, file.defs))]
        self.scope_of = {scope.function: scope for scope in self.scopes if scope.function}
        self._assigned: dict[nodes.Node | None, list[nodes.Expression | None]] = defaultdict(list)
        self._calls: dict[nodes.FuncDef | None, list[Call]] = defaultdict(list)
        statements = [(scope, each) for scope in self.scopes for each in statements_in(scope.body)]
        for _, statement in statements:
            self._note_assignment(statement)
        self.calls = [Call(scope, each) for scope, statement in statements for each in calls_of(statement)]
        for call in self.calls:
            self._calls[self.callee(call.expression.callee)].append(call)
        self._called_by_name: dict[str, list[nodes.FuncDef]] = defaultdict(list)
        for function in filter(None, self._calls):
            self._called_by_name[function.name].append(function)

    def type_of(self, expression: nodes.Expression) -> types.ProperType | None:
        return types.get_proper_type(self._types.get(expression))

    def only_value(self, variable: nodes.Node | None) -> nodes.Expression | None:
        """What a variable is set to, if that happens just once."""
        values = self._assigned.get(variable, [])
        return values[0] if len(values) == 1 else None

    def calls_to(self, function: nodes.FuncDef) -> list[Call]:
        """Also those to a method that overrides it, or that it implements."""
        related = [
            each
            for each in self._called_by_name[function.name]
            if each is function or _overrides(each, function) or _overrides(function, each)
        ]
        return [call for each in related for call in self._calls[each]]

    def target(self, expression: nodes.Expression) -> nodes.Node | None:
        """The variable, function or class that a name or an attribute refers to."""
        if isinstance(expression, nodes.RefExpr) and expression.node:
            return expression.node
        if isinstance(expression, nodes.SuperExpr) and expression.info:
            return next(
                (each.names[expression.name].node for each in expression.info.mro[1:] if expression.name in each.names),
                None,
            )
        if isinstance(expression, nodes.MemberExpr):
            symbols = (owner.get(expression.name) for owner in _classes_in(self.type_of(expression.expr)))
            return next((symbol.node for symbol in symbols if symbol), None)
        return None

    def callee(self, expression: nodes.Expression) -> nodes.FuncDef | None:
        for _ in range(_MAX_ALIASES):
            target = self.target(expression)
            if isinstance(target, nodes.TypeInfo):
                return as_function(target.get_method("__init__"))
            if as_function(target) or not (value := self.only_value(target)):
                return as_function(target)
            expression = value
        return None

    def _note_assignment(self, statement: nodes.Statement) -> None:
        if isinstance(statement, nodes.AssignmentStmt) and not isinstance(statement.rvalue, nodes.TempNode):
            for each in statement.lvalues:
                is_item = isinstance(each, nodes.IndexExpr)
                self._assigned[self.target(each.base if isinstance(each, nodes.IndexExpr) else each)].append(
                    None if is_item else statement.rvalue
                )
        elif isinstance(statement, nodes.OperatorAssignmentStmt):
            self._assigned[self.target(statement.lvalue)].append(None)
        self._assigned.pop(None, None)


def _classes_in(type: types.ProperType | None) -> Iterator[nodes.TypeInfo]:
    match type:
        case types.Instance():
            yield type.type
        case types.UnionType():
            yield from (info for each in type.items for info in _classes_in(types.get_proper_type(each)))
        case types.TypeType():
            yield from _classes_in(type.item)
        case types.TypeVarType():
            yield from _classes_in(types.get_proper_type(type.upper_bound))
        case types.FunctionLike() if type.is_type_obj():
            yield type.type_object()
        case types.TupleType():
            yield type.partial_fallback.type


def _overrides(method: nodes.FuncDef, other: nodes.FuncDef) -> bool:
    """Of two with one name. A constructor never stands in for another class's."""
    return method.name != "__init__" and bool(method.info and other.info) and other.info in method.info.mro[1:]

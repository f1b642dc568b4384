"""An index of a type-checked project: its scopes, who calls whom, and what its constants are."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from mypy import nodes, types
from mypy.server.subexpr import get_subexpressions

_MAX_ALIASES = 8
_Types = Mapping[nodes.Expression, types.Type]


@dataclass(frozen=True, eq=False)
class Scope:
    """A function, or a module with the bodies of its classes."""

    path: PurePosixPath
    body: list[nodes.Statement]
    function: nodes.FuncDef | None = None


@dataclass(frozen=True, eq=False)
class Call:
    scope: Scope
    expression: nodes.CallExpr


class Project:
    def __init__(self, files: dict[PurePosixPath, nodes.MypyFile], typed: _Types) -> None:
        self._types, self.files = typed, files
        scopes = [scope for path, file in files.items() for scope in _scopes_in(Scope(path, file.defs))]
        self.scope_of = {scope.function: scope for scope in scopes if scope.function}
        self._assigned: dict[nodes.Node | None, list[nodes.Expression | None]] = defaultdict(list)
        self._calls: dict[nodes.FuncDef | None, list[Call]] = defaultdict(list)
        statements = [(scope, statement) for scope in scopes for statement in _statements_in(scope.body)]
        for _, statement in statements:
            self._note_assignment(statement)
        self.calls = [Call(scope, call) for scope, statement in statements for call in calls_of(statement)]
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
        """The calls to a function, also through a method that overrides it or that it implements."""
        related = [
            other
            for other in self._called_by_name[function.name]
            if other is function or _overrides(other, function) or _overrides(function, other)
        ]
        return [call for other in related for call in self._calls[other]]

    def target(self, expression: nodes.Expression) -> nodes.Node | None:
        """The variable, function or class that a name or an attribute refers to."""
        if isinstance(expression, nodes.RefExpr) and expression.node:
            return expression.node
        if isinstance(expression, nodes.SuperExpr) and expression.info:
            bases = expression.info.mro[1:]
            return next((base.names[expression.name].node for base in bases if expression.name in base.names), None)
        if isinstance(expression, nodes.MemberExpr):
            symbols = (owner.get(expression.name) for owner in _classes_in(self.type_of(expression.expr)))
            return next((symbol.node for symbol in symbols if symbol), None)
        return None

    def callee(self, expression: nodes.Expression) -> nodes.FuncDef | None:
        """The function that calling this expression runs, through variables that are set to it."""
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
            for target in statement.lvalues:
                if isinstance(target, nodes.IndexExpr):
                    self._assigned[self.target(target.base)].append(None)
                else:
                    self._assigned[self.target(target)].append(statement.rvalue)
        elif isinstance(statement, nodes.OperatorAssignmentStmt):
            self._assigned[self.target(statement.lvalue)].append(None)
        self._assigned.pop(None, None)


def as_function(node: nodes.Node | None) -> nodes.FuncDef | None:
    if isinstance(node, nodes.OverloadedFuncDef):
        node = node.impl or next(iter(node.items), None)
    node = node.func if isinstance(node, nodes.Decorator) else node
    return node if isinstance(node, nodes.FuncDef) else None


# mypy's visitors are compiled, and cannot be subclassed, so its trees are walked by hand.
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
    """The calls in the statement itself, without those in its blocks."""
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
    return [inner for head in heads for inner in get_subexpressions(head) if isinstance(inner, nodes.CallExpr)]


def _scopes_in(scope: Scope) -> Iterator[Scope]:
    """The scope itself, and all the functions inside it."""
    yield scope
    for statement in _statements_in(scope.body):
        if function := as_function(statement):
            yield from _scopes_in(Scope(scope.path, function.body.body, function))


def _statements_in(body: list[nodes.Statement]) -> Iterator[nodes.Statement]:
    """The statements at any depth, but not those inside functions."""
    for statement in body:
        yield statement
        for block in blocks_of(statement):
            yield from _statements_in(block.body)


def _classes_in(type: types.ProperType | None) -> Iterator[nodes.TypeInfo]:
    match type:
        case types.Instance():
            yield type.type
        case types.UnionType():
            yield from (info for item in type.items for info in _classes_in(types.get_proper_type(item)))
        case types.TypeType():
            yield from _classes_in(type.item)
        case types.TypeVarType():
            yield from _classes_in(types.get_proper_type(type.upper_bound))
        case types.FunctionLike() if type.is_type_obj():
            yield type.type_object()
        case types.TupleType():
            yield type.partial_fallback.type


def _overrides(method: nodes.FuncDef, other: nodes.FuncDef) -> bool:
    """Takes two methods of one name. A constructor never stands in for another class's."""
    return method.name != "__init__" and bool(method.info and other.info) and other.info in method.info.mro[1:]

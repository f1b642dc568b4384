"""Works out an expression's value: from how it is built where that is plain, and else from its type.

Goes through a function's statements, and keeps what is known of each variable on the way.
"""

import itertools
import math
from collections.abc import Callable, Container
from dataclasses import dataclass, replace

from mypy import nodes, types
from mypy.patterns import AsPattern

from headwater.extractors.code.events import ANYTHING, Member, Shape, Value, all_items, as_one, either, laid_over
from headwater.extractors.code.python.project import Project, Scope, blocks_of, calls_of
from headwater.extractors.code.python.types import (
    EMPTY,
    NONE,
    Bindings,
    Shapes,
    as_spread,
    bind,
    constructed,
    dumped,
    is_model,
    keywords,
    listing,
    positional,
    refined,
    text,
)
from headwater.model.schema import UNKNOWN

_MAX_DEPTH = 6
_MAX_SHAPES = 64
_AS_DICTIONARY = ("builtins.dict", "builtins.vars", "dataclasses.asdict", "collections.OrderedDict")
_AS_IT_IS = ("copy.copy", "copy.deepcopy")

_State = Bindings | None
"""None where the code cannot be reached."""


@dataclass(frozen=True)
class Analysis:
    project: Project
    shapes: Shapes
    name_key: str
    returned: Callable[[nodes.FuncDef, Bindings, int], Value]
    """What a function of the project returns, at a depth of calls."""

    def compact(self, value: Value) -> Value:
        """Dictionaries become one, unless they are different events."""
        by_name: dict[object, list[Shape]] = {}
        for each in value:
            name = each.members.get(self.name_key) if each.members and len(value) <= _MAX_SHAPES else None
            key = (each.type, name and tuple(one.text for one in name.value)) if each.members is not None else id(each)
            by_name.setdefault(key, []).append(each)
        return either(tuple(as_one(each) if len(each) > 1 else each[0] for each in by_name.values()))

    def parameters(self, function: nodes.FuncDef, callee: nodes.Expression) -> list[nodes.Argument]:
        """Without self, unless the call passes it, as in Tracker.track(tracker, payload)."""
        on_class = isinstance(callee, nodes.MemberExpr) and isinstance(self.project.target(callee.expr), nodes.TypeInfo)
        is_bound = bool(function.info) and not function.is_static and (function.is_class or not on_class)
        return function.arguments[is_bound:]


class Evaluator:
    def __init__(self, analysis: Analysis, variables: Bindings, depth: int = 0) -> None:
        self._analysis, self._variables, self._depth = analysis, variables, depth
        self._project, self._shapes = analysis.project, analysis.shapes

    def __call__(self, expression: nodes.Expression) -> Value:
        """Where following the code finds less than the type checker did, the type checker's word stands."""
        built = self._built(expression) if self._depth < _MAX_DEPTH else None
        if built and not any(each.type == UNKNOWN for each in built):
            return built
        typed = self._shapes.of(self._project.type_of(expression))
        if not built or typed != ANYTHING:
            from_caller = any(each.from_caller for each in built or ())
            return tuple(replace(each, from_caller=from_caller) for each in typed)
        return built

    def merged(self, below: Value, above: Value) -> Value:
        """As below | above."""
        starts = [replace(as_spread((each,)), type="dict") for each in below if each != NONE] or [EMPTY]
        return self._analysis.compact(
            tuple(laid_over(each, as_spread((other,))) for each in starts for other in above or (EMPTY,))
        )

    def entry(self, key: nodes.Expression, value: Value, *, required: bool = True) -> Value:
        """A dictionary of one entry, whose key may be one of several, or not be known."""
        names = [each.text for each in self(key)]
        if None in names:
            return (replace(EMPTY, is_open=True),)
        return (replace(EMPTY, members={str(name): Member(value, required and len(names) == 1) for name in names}),)

    def _built(self, expression: nodes.Expression) -> Value | None:
        match expression:
            case nodes.StrExpr():
                return text(expression.value)
            case nodes.IntExpr() | nodes.FloatExpr():
                return (Shape("int" if isinstance(expression, nodes.IntExpr) else "float"),)
            case nodes.NameExpr(name="None"):
                return (NONE,)
            case nodes.NameExpr(name="True" | "False"):
                return (Shape("bool"),)
            case nodes.DictExpr():
                built: Value = (EMPTY,)
                for key, value in expression.items:
                    built = self.merged(built, self.entry(key, self(value)) if key else self(value))
                return built
            case nodes.ListExpr() | nodes.TupleExpr():
                return self._listed(expression)
            case nodes.ListComprehension():
                return (listing("list", [self(expression.generator.left_expr)]),)
            case nodes.ConditionalExpr():
                return self._analysis.compact(either(self(expression.if_expr), self(expression.else_expr)))
            case nodes.OpExpr():
                return self._operated(expression)
            case nodes.AwaitExpr():
                return self._built(expression.expr)
            case nodes.AssignmentExpr():
                return self(expression.value)
            case nodes.IndexExpr() if isinstance(expression.index, nodes.StrExpr):
                return _member(self(expression.base), expression.index.value)
            case nodes.RefExpr():
                return self._referred(expression)
            case nodes.CallExpr():
                return self._called(expression)
        return None

    def _listed(self, expression: nodes.ListExpr | nodes.TupleExpr) -> Value:
        items = [
            all_items(self(each.expr)) or ANYTHING if isinstance(each, nodes.StarExpr) else self(each)
            for each in expression.items
        ]
        is_ordered = not any(isinstance(each, nodes.StarExpr) for each in expression.items)
        return (listing("list" if isinstance(expression, nodes.ListExpr) else "tuple", items, is_ordered=is_ordered),)

    def _operated(self, expression: nodes.OpExpr) -> Value | None:
        if expression.op not in ("|", "or", "+"):
            return None
        left, right = self(expression.left), self(expression.right)
        if expression.op == "or" and all(map(_is_truthy, left)):
            return left
        if expression.op == "or":
            return self._analysis.compact(either(tuple(each for each in left if each != NONE), right))
        if expression.op == "|":
            return self.merged(left, right) if any(each.members is not None for each in (*left, *right)) else None
        if all(each.items is not None for each in (*left, *right)):
            return (listing("list", [all_items(left), all_items(right)]),)
        return _joined([left, right])

    def _referred(self, expression: nodes.RefExpr) -> Value | None:
        target = self._project.target(expression)
        if isinstance(expression, nodes.NameExpr) and target in self._variables:
            return self._narrowed(self._variables[target], expression)
        if isinstance(expression, nodes.MemberExpr) and not expression.node:
            owner = self._project.target(expression.expr)
            if isinstance(owner, nodes.TypeInfo) and owner.is_enum:
                return self._shapes.enum_value(owner, expression.name)
            if expression.name in ("value", "name") and _is_enum(self._project.type_of(expression.expr)):
                return self._of_enum(expression)
            if expression.name == "__dict__":
                return self.merged((), self(expression.expr))
            if not isinstance(owner, nodes.TypeInfo) and (found := _member(self(expression.expr), expression.name)):
                return self._narrowed(found, expression)
            if isinstance(target, nodes.Var) and target.info and is_model(target.info):
                return None  # What is assigned in the class is only a default.
        if (value := self._project.only_value(target)) and _is_constant(target, value):
            return self._narrowed(Evaluator(self._analysis, self._variables, self._depth + 1)(value), expression)
        return None

    def _of_enum(self, expression: nodes.MemberExpr) -> Value | None:
        values = self(expression.expr)
        if expression.name == "value" and all(each.text for each in values):
            return values
        return (replace(ANYTHING[0], from_caller=any(each.from_caller for each in values)),)

    def _narrowed(self, value: Value, expression: nodes.Expression) -> Value:
        """Only texts and containers are followed. Of the rest, and of None, the type checker knows more."""
        typed = self._shapes.of(self._project.type_of(expression))
        is_left_out = value == (NONE,) and NONE in typed and any(each.is_open for each in typed)
        if is_left_out or any(each.type == UNKNOWN for each in typed):
            return value
        if typed == (NONE,) or not any(
            each.text or each.from_caller or each.members is not None or each.items is not None for each in value
        ):
            return typed
        return tuple(each for each in value if each != NONE or NONE in typed) or typed

    def _called(self, call: nodes.CallExpr) -> Value | None:
        callee, given = call.callee, positional(call)
        target = self._project.target(callee)
        full_name = target.fullname if isinstance(target, nodes.SymbolNode) else ""
        if isinstance(call.analyzed, nodes.CastExpr):
            inner = self(call.analyzed.expr)
            return inner if all(each.members for each in inner) else None
        if full_name in _AS_DICTIONARY:
            return self.merged(self.merged((), self(given[0])) if given else (), (keywords(call, self),))
        if given and full_name in _AS_IT_IS:
            return self(given[0])
        if isinstance(target, nodes.TypeInfo) and (target.typeddict_type or target.is_named_tuple or is_model(target)):
            return constructed(target, call, self._shapes.of(self._project.type_of(call)), self._project, self)
        if isinstance(callee, nodes.MemberExpr) and (found := self._method(callee, call)):
            return found
        function, typed = self._project.callee(callee), self._shapes.of(self._project.type_of(call))
        if (
            function in self._project.scope_of
            and not isinstance(target, nodes.TypeInfo)
            and (function.is_coroutine or any(map(_says_little, typed)))
        ):
            bound = bind(self._analysis.parameters(function, callee), call, self)
            return self._analysis.returned(function, bound, self._depth + 1)
        return None

    def _method(self, callee: nodes.MemberExpr, call: nodes.CallExpr) -> Value | None:
        if isinstance(callee.expr, nodes.StrExpr):
            return self._formatted(callee.expr.value, callee.name, call)
        if (
            callee.name not in ("copy", "model_dump", "dict", "_asdict")
            or self._project.callee(callee) in self._project.scope_of
        ):
            return None
        receiver = self(callee.expr)
        if not all(each.members is not None for each in receiver):
            return None
        return (
            receiver
            if callee.name == "copy"
            else dumped(receiver, self._project.type_of(callee.expr), call, self._project)
        )

    def _formatted(self, template: str, method: str, call: nodes.CallExpr) -> Value | None:
        """mypy turns an f-string into calls of format and join."""
        given = positional(call)
        if method == "join" and not template and given and isinstance(given[0], nodes.ListExpr):
            return _joined([self(each) for each in given[0].items])
        is_plain = template == "{:{}}" and isinstance(given[-1], nodes.StrExpr) and not given[-1].value
        # How a member of an enum is printed depends on its class and on Python's version.
        return (
            _joined([self(given[0])])
            if method == "format" and is_plain and not _is_enum(self._project.type_of(given[0]))
            else None
        )


def _member(value: Value, name: str) -> Value | None:
    members = [each.members.get(name) if each.members else None for each in value if each != NONE]
    if not members or None in members:
        return None
    from_caller = any(each.from_caller for each in value)
    return tuple(
        replace(each, from_caller=each.from_caller or from_caller)
        for each in either(*(one.value for one in members if one))
    )


def _joined(parts: list[Value]) -> Value:
    texts = [[each.text for each in part] for part in parts]
    from_caller = any(each.from_caller for part in parts for each in part)
    if any(None in part for part in texts) or math.prod(map(len, texts)) > _MAX_SHAPES:
        return (replace(ANYTHING[0], from_caller=from_caller),)
    return tuple(Shape("str", "".join(map(str, each)), from_caller=from_caller) for each in itertools.product(*texts))


def _is_truthy(shape: Shape) -> bool:
    return bool(shape.text) or any(each.required for each in (shape.members or {}).values())


def _is_enum(type: types.ProperType | None) -> bool:
    if isinstance(type, types.UnionType):
        return all(_is_enum(types.get_proper_type(each)) for each in type.items)
    instance = type.fallback if isinstance(type, types.LiteralType) else type
    return isinstance(instance, types.Instance) and instance.type.is_enum


def _is_constant(variable: nodes.Node | None, value: nodes.Expression) -> bool:
    """An attribute that starts as None or as something empty is there to be changed."""
    is_attribute = isinstance(variable, nodes.Var) and bool(variable.info)
    is_filled = isinstance(value, nodes.DictExpr | nodes.ListExpr) and bool(value.items)
    return (
        is_filled
        or isinstance(value, nodes.StrExpr | nodes.OpExpr | nodes.MemberExpr)
        or (
            not is_attribute
            and isinstance(value, nodes.CallExpr | nodes.NameExpr)
            and getattr(value, "name", "") != "None"
        )
    )


def _says_little(shape: Shape) -> bool:
    return shape.type == UNKNOWN or shape.is_open or any(map(_says_little, all_items([shape])))


class Flow:
    def __init__(
        self, analysis: Analysis, scope: Scope, bound: Bindings, depth: int, emitting: Container[nodes.CallExpr]
    ) -> None:
        """The calls that are `emitting` are taken to leave their payload as it is."""
        self._analysis, self._depth, self._emitting = analysis, depth, emitting
        self.before: dict[nodes.CallExpr, Bindings] = {}
        self.returned: Value = ()
        self._leaving: list[Bindings] = []
        parameters: Bindings = (
            {each.variable: self._as_parameter(each) for each in scope.function.arguments} if scope.function else {}
        )
        self._run(scope.body, {**parameters, **bound})

    def _as_parameter(self, parameter: nodes.Argument) -> Value:
        typed = (
            (replace(EMPTY, is_open=True),)
            if parameter.kind == nodes.ARG_STAR2
            else self._analysis.shapes.of(parameter.variable.type)
        )
        return tuple(replace(each, from_caller=True) for each in typed)

    def _run(self, body: list[nodes.Statement], state: _State) -> _State:
        for statement in body:
            if state is None:
                break
            self.before |= dict.fromkeys(calls_of(statement), state)
            state = self._step(statement, state)
        return state

    def _step(self, statement: nodes.Statement, state: Bindings) -> _State:
        evaluate = Evaluator(self._analysis, state, self._depth)
        match statement:
            case nodes.AssignmentStmt() if not isinstance(statement.rvalue, nodes.TempNode):
                for target in statement.lvalues:
                    state = self._assign(target, self._as_declared(evaluate(statement.rvalue), statement), state)
            case nodes.OperatorAssignmentStmt():
                state = self._assign(
                    statement.lvalue, evaluate(nodes.OpExpr(statement.op, statement.lvalue, statement.rvalue)), state
                )
            case nodes.ExpressionStmt() if isinstance(statement.expr, nodes.CallExpr):
                state = self._after_call(statement.expr, state)
            case nodes.DelStmt() if isinstance(statement.expr, nodes.IndexExpr):
                state = self._remove(statement.expr.base, statement.expr.index, state)
            case nodes.ReturnStmt():
                self.returned = self._analysis.compact(
                    either(self.returned, evaluate(statement.expr) if statement.expr else (Shape("None"),))
                )
                return None
            case nodes.RaiseStmt():
                return None
            case nodes.BreakStmt() | nodes.ContinueStmt():
                self._leaving.append(state)
                return None
            case _:
                return self._compound(statement, state)
        return state

    def _as_declared(self, value: Value, statement: nodes.AssignmentStmt) -> Value:
        """A dictionary that is declared as a TypedDict has that type's optional keys too, and its types."""
        declared = self._analysis.shapes.of(statement.type) if statement.unanalyzed_type else ()
        if len(declared) != 1 or not declared[0].members or not all(each.type == "dict" for each in value):
            return value
        given = ({name: member.value for name, member in (each.members or {}).items()} for each in value)
        return tuple(refined(declared[0], each) for each in given)

    def _compound(self, statement: nodes.Statement, state: Bindings) -> _State:
        blocks = [block.body for block in blocks_of(statement)]
        match statement:
            case nodes.IfStmt() | nodes.MatchStmt():
                return self._join(
                    [*(self._run(each, state) for each in blocks), None if _covers_all(statement) else state]
                )
            case nodes.ForStmt() | nodes.WhileStmt():
                return self._loop(statement, blocks, state)
            case nodes.TryStmt():
                done = self._run(statement.body.body, state)
                failed = self._join([state, done])
                ends = [self._run(statement.else_body.body, done) if statement.else_body else done]
                after = self._join([*ends, *(self._run(each.body, failed) for each in statement.handlers)])
                last = self._run(statement.finally_body.body, after or failed) if statement.finally_body else after
                return None if after is None else last
        return self._run([each for block in blocks for each in block], state)

    def _loop(
        self, loop: nodes.ForStmt | nodes.WhileStmt, blocks: list[list[nodes.Statement]], state: Bindings
    ) -> _State:
        outer, self._leaving = self._leaving, []
        inside = state
        if isinstance(loop, nodes.ForStmt):
            items = all_items(Evaluator(self._analysis, state, self._depth)(loop.expr))
            inside = self._assign(loop.index, items or ANYTHING, state)
        after = self._join([state, self._run(blocks[0], inside), *self._leaving])
        self._leaving = outer
        return self._join([after, *(self._run(each, after) for each in blocks[1:])])

    def _join(self, states: list[_State]) -> _State:
        live = [each for each in states if each is not None]
        if len(live) < 2:
            return next(iter(live), None)
        values = {variable: [each[variable] for each in live if variable in each] for one in live for variable in one}
        return {
            variable: each[0] if all(one is each[0] for one in each) else self._analysis.compact(either(*each))
            for variable, each in values.items()
        }

    def _assign(self, target: nodes.Expression, value: Value, state: Bindings) -> Bindings:
        evaluate = Evaluator(self._analysis, state, self._depth)
        match target:
            case nodes.NameExpr() if target.node:
                return state | {target.node: value}
            case nodes.TupleExpr() | nodes.ListExpr():
                for each in target.items:
                    state = self._assign(each, ANYTHING, state)
            case nodes.IndexExpr():
                return self._change(
                    target.base, lambda shape: evaluate.merged((shape,), evaluate.entry(target.index, value)), state
                )
        return state

    def _change(self, target: nodes.Expression, change: Callable[[Shape], Value], state: Bindings) -> Bindings:
        """Of a dictionary in a variable, or inside one."""
        before = Evaluator(self._analysis, state, self._depth)(target)
        is_dictionary = [each.members is not None or each.type == UNKNOWN for each in before]
        changed = (change(each) if fits else (each,) for each, fits in zip(before, is_dictionary, strict=True))
        return self._assign(target, either(*changed), state) if any(is_dictionary) else state

    def _remove(self, target: nodes.Expression, key: nodes.Expression, state: Bindings) -> Bindings:
        names = [each.text for each in Evaluator(self._analysis, state, self._depth)(key)]

        def without(shape: Shape) -> Value:
            members = {
                name: Member(each.value, False) if name in names or None in names else each
                for name, each in (shape.members or {}).items()
                if [name] != names
            }
            return (replace(shape, members=members) if shape.members else shape,)

        return self._change(target, without, state)

    def _after_call(self, call: nodes.CallExpr, state: Bindings) -> Bindings:
        evaluate, callee, given = Evaluator(self._analysis, state, self._depth), call.callee, positional(call)
        project = self._analysis.project
        if project.callee(callee) in project.scope_of:
            # A function that is called only for its effect may add to a dictionary that it is given.
            for each in () if call in self._emitting else call.args:
                if isinstance(each, nodes.NameExpr) and any(
                    one.type == "dict" for one in state.get(each.node or each, ())
                ):
                    state = self._change(each, lambda shape: (replace(shape, is_open=True),), state)
            return state
        if not isinstance(callee, nodes.MemberExpr):
            return state
        match callee.name, given:
            case "update", _:
                more = evaluate.merged(
                    evaluate.merged((), evaluate(given[0])) if given else (), (keywords(call, evaluate),)
                )
                return self._change(callee.expr, lambda shape: evaluate.merged((shape,), more), state)
            case "setdefault", [key, value]:
                return self._change(
                    callee.expr, lambda shape: evaluate.merged(evaluate.entry(key, evaluate(value)), (shape,)), state
                )
            case "pop", [key, *_]:
                return self._remove(callee.expr, key, state)
            case "append" | "extend" | "insert", [*_, last] if any(
                each.items is not None for each in evaluate(callee.expr)
            ):
                added = all_items(evaluate(last)) or ANYTHING if callee.name == "extend" else evaluate(last)
                return self._assign(
                    callee.expr, (listing("list", [either(all_items(evaluate(callee.expr)), added)]),), state
                )
        return state


def _covers_all(statement: nodes.IfStmt | nodes.MatchStmt) -> bool:
    if isinstance(statement, nodes.IfStmt):
        return statement.else_body is not None
    last = statement.patterns[-1]
    return isinstance(last, AsPattern) and last.pattern is None and statement.guards[-1] is None

"""Data flow analysis: what is known of each variable at each statement of a function."""

from collections import defaultdict
from collections.abc import Callable, Container
from dataclasses import replace

from mypy import nodes
from mypy.patterns import AsPattern

from headwater.extractors.code.python.calls import Bindings, positional, refine
from headwater.extractors.code.python.evaluator import Analysis, Evaluator
from headwater.extractors.code.python.project import Scope, blocks_of, calls_of
from headwater.extractors.code.python.types import EMPTY, NONE, list_shape
from headwater.extractors.code.values import ANYTHING, Member, Shape, Value, all_items, union
from headwater.model.schema import UNKNOWN

_State = Bindings | None
"""None where the code cannot be reached."""


class Flow:
    """Runs through one scope. `before` has the variables at each call, and `returned` what the scope returns."""

    def __init__(
        self, analysis: Analysis, scope: Scope, bound: Bindings, depth: int, emitting: Container[nodes.CallExpr]
    ) -> None:
        """The calls that are `emitting` are taken to leave their payload as it is."""
        self._analysis, self._depth, self._emitting = analysis, depth, emitting
        self.before: dict[nodes.CallExpr, Bindings] = {}
        self.returned: Value = ()
        self._leaving: list[Bindings] = []
        arguments = scope.function.arguments if scope.function else ()
        parameters: Bindings = {argument.variable: self._as_parameter(argument) for argument in arguments}
        self._run(scope.body, {**parameters, **bound})

    def _as_parameter(self, parameter: nodes.Argument) -> Value:
        if parameter.kind == nodes.ARG_STAR2:
            return (replace(EMPTY, is_open=True, from_caller=True),)
        typed = self._analysis.shapes.of(parameter.variable.type)
        return tuple(replace(shape, from_caller=True) for shape in typed)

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
                value = evaluate(nodes.OpExpr(statement.op, statement.lvalue, statement.rvalue))
                state = self._assign(statement.lvalue, value, state)
            case nodes.ExpressionStmt() if isinstance(statement.expr, nodes.CallExpr):
                state = self._after_call(statement.expr, state)
            case nodes.DelStmt() if isinstance(statement.expr, nodes.IndexExpr):
                state = self._remove(statement.expr.base, statement.expr.index, state)
            case nodes.ReturnStmt():
                value = evaluate(statement.expr) if statement.expr else (NONE,)
                self.returned = self._analysis.compact(union(self.returned, value))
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
        if len(declared) != 1 or not declared[0].members or not all(shape.type == "dict" for shape in value):
            return value
        given = ({name: member.value for name, member in (shape.members or {}).items()} for shape in value)
        return tuple(refine(declared[0], fields) for fields in given)

    def _compound(self, statement: nodes.Statement, state: Bindings) -> _State:
        blocks = [block.body for block in blocks_of(statement)]
        match statement:
            case nodes.IfStmt() | nodes.MatchStmt():
                ends = [self._run(block, state) for block in blocks]
                return self._join(ends if _covers_all(statement) else [*ends, state])
            case nodes.ForStmt() | nodes.WhileStmt():
                return self._loop(statement, blocks, state)
            case nodes.TryStmt():
                done = self._run(statement.body.body, state)
                failed = self._join([state, done])
                ends = [self._run(statement.else_body.body, done) if statement.else_body else done]
                after = self._join([*ends, *(self._run(handler.body, failed) for handler in statement.handlers)])
                last = self._run(statement.finally_body.body, after or failed) if statement.finally_body else after
                return None if after is None else last
        return self._run([nested for block in blocks for nested in block], state)

    def _loop(self, loop: nodes.Statement, blocks: list[list[nodes.Statement]], state: Bindings) -> _State:
        outer, self._leaving = self._leaving, []
        inside = state
        if isinstance(loop, nodes.ForStmt):
            items = all_items(Evaluator(self._analysis, state, self._depth)(loop.expr))
            inside = self._assign(loop.index, items or ANYTHING, state)
        after = self._join([state, self._run(blocks[0], inside), *self._leaving])
        self._leaving = outer
        return self._join([after, *(self._run(block, after) for block in blocks[1:])])

    def _join(self, states: list[_State]) -> _State:
        live = [state for state in states if state is not None]
        if len(live) < 2:
            return next(iter(live), None)
        values: dict[nodes.Node, list[Value]] = defaultdict(list)
        for state in live:
            for variable, value in state.items():
                values[variable].append(value)
        return {
            variable: options[0]
            if all(value is options[0] for value in options)
            else self._analysis.compact(union(*options))
            for variable, options in values.items()
        }

    def _assign(self, target: nodes.Expression, value: Value, state: Bindings) -> Bindings:
        evaluate = Evaluator(self._analysis, state, self._depth)
        match target:
            case nodes.NameExpr() if target.node:
                return state | {target.node: value}
            case nodes.TupleExpr() | nodes.ListExpr():
                for item in target.items:
                    state = self._assign(item, ANYTHING, state)
            case nodes.IndexExpr():
                return self._change(
                    target.base, lambda shape: evaluate.merged((shape,), evaluate.entry(target.index, value)), state
                )
        return state

    def _change(self, target: nodes.Expression, change: Callable[[Shape], Value], state: Bindings) -> Bindings:
        """Changes the dictionary that `target` refers to, in a variable or inside one."""
        before = Evaluator(self._analysis, state, self._depth)(target)
        is_dictionary = [shape.members is not None or shape.type == UNKNOWN for shape in before]
        changed = (change(shape) if fits else (shape,) for shape, fits in zip(before, is_dictionary, strict=True))
        return self._assign(target, union(*changed), state) if any(is_dictionary) else state

    def _remove(self, target: nodes.Expression, key: nodes.Expression, state: Bindings) -> Bindings:
        names = [shape.text for shape in Evaluator(self._analysis, state, self._depth)(key)]

        def without(shape: Shape) -> Value:
            members = {
                name: Member(member.value, False) if name in names or None in names else member
                for name, member in (shape.members or {}).items()
                if [name] != names
            }
            return (replace(shape, members=members) if shape.members else shape,)

        return self._change(target, without, state)

    def _after_call(self, call: nodes.CallExpr, state: Bindings) -> Bindings:
        evaluate, callee, given = Evaluator(self._analysis, state, self._depth), call.callee, positional(call)
        project = self._analysis.project
        if project.callee(callee) in project.scope_of:
            # A function that is called only for its effect may add to a dictionary that it is given.
            for argument in () if call in self._emitting else call.args:
                held = state.get(argument.node or argument, ()) if isinstance(argument, nodes.NameExpr) else ()
                if any(shape.type == "dict" for shape in held):
                    state = self._change(argument, lambda shape: (replace(shape, is_open=True),), state)
            return state
        if not isinstance(callee, nodes.MemberExpr):
            return state
        match callee.name, given:
            case "update", _:
                more = evaluate.as_dictionary(call)
                return self._change(callee.expr, lambda shape: evaluate.merged((shape,), more), state)
            case "setdefault", [key, value]:
                return self._change(
                    callee.expr, lambda shape: evaluate.merged(evaluate.entry(key, evaluate(value)), (shape,)), state
                )
            case "pop", [key, *_]:
                return self._remove(callee.expr, key, state)
            case "append" | "extend" | "insert", [*_, last]:
                before = evaluate(callee.expr)
                if any(shape.items is not None for shape in before):
                    added = all_items(evaluate(last)) or ANYTHING if callee.name == "extend" else evaluate(last)
                    return self._assign(callee.expr, (list_shape("list", [union(all_items(before), added)]),), state)
        return state


def _covers_all(statement: nodes.IfStmt | nodes.MatchStmt) -> bool:
    if isinstance(statement, nodes.IfStmt):
        return statement.else_body is not None
    last = statement.patterns[-1]
    return isinstance(last, AsPattern) and last.pattern is None and statement.guards[-1] is None

"""Evaluates an expression: from how it is built where that is plain, and else from its type."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from mypy import nodes, types

from headwater.extractors.code.python import calls
from headwater.extractors.code.python.calls import Bindings, as_spread, positional
from headwater.extractors.code.python.project import Project
from headwater.extractors.code.python.types import EMPTY, NONE, Shapes, is_model, list_shape, string_value
from headwater.extractors.code.values import ANYTHING, Member, Shape, Value, all_items, merge_records, overlay, union
from headwater.model.schema import UNKNOWN

_MAX_DEPTH = 6
_MAX_SHAPES = 64
_TO_DICTIONARY = ("builtins.dict", "builtins.vars", "dataclasses.asdict", "collections.OrderedDict")
_DUMPS = ("model_dump", "dict", "_asdict")
_COPIES = ("copy.copy", "copy.deepcopy")


@dataclass(frozen=True)
class Analysis:
    project: Project
    shapes: Shapes
    name_key: str
    returned: Callable[[nodes.FuncDef, Bindings, int], Value]
    """What a function of the project returns, at a depth of calls."""

    def compact(self, value: Value) -> Value:
        """Merges dictionaries into one shape, unless they are different events."""
        by_name: dict[object, list[Shape]] = {}
        for shape in value:
            name = shape.members.get(self.name_key) if shape.members and len(value) <= _MAX_SHAPES else None
            texts = name and tuple(option.text for option in name.value)
            key = id(shape) if shape.members is None else (shape.type, texts)
            by_name.setdefault(key, []).append(shape)
        return union(tuple(merge_records(group) if len(group) > 1 else group[0] for group in by_name.values()))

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
        built = self._from_syntax(expression) if self._depth < _MAX_DEPTH else None
        if built and not any(shape.type == UNKNOWN for shape in built):
            return built
        typed = self._shapes.of(self._project.type_of(expression))
        if not built or typed != ANYTHING:
            from_caller = any(shape.from_caller for shape in built or ())
            return tuple(replace(shape, from_caller=from_caller) for shape in typed)
        return built

    def merged(self, below: Value, above: Value) -> Value:
        """The dictionary `below | above`."""
        starts = [replace(as_spread((shape,)), type="dict") for shape in below if shape != NONE] or [EMPTY]
        overlaid = (overlay(start, as_spread((other,))) for start in starts for other in above or (EMPTY,))
        return self._analysis.compact(tuple(overlaid))

    def as_dictionary(self, call: nodes.CallExpr) -> Value:
        """The dictionary that dict() makes of the call's arguments."""
        given = positional(call)
        return self.merged(self.merged((), self(given[0])) if given else (), (calls.keywords(call, self),))

    def entry(self, key: nodes.Expression, value: Value, *, required: bool = True) -> Value:
        """A dictionary of one entry, whose key may be one of several, or not be known."""
        names = [shape.text for shape in self(key)]
        if None in names:
            return (replace(EMPTY, is_open=True),)
        return (replace(EMPTY, members={str(name): Member(value, required and len(names) == 1) for name in names}),)

    def _from_syntax(self, expression: nodes.Expression) -> Value | None:
        match expression:
            case nodes.StrExpr():
                return string_value(expression.value)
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
                return self._sequence(expression)
            case nodes.ListComprehension():
                return (list_shape("list", [self(expression.generator.left_expr)]),)
            case nodes.ConditionalExpr():
                return self._analysis.compact(union(self(expression.if_expr), self(expression.else_expr)))
            case nodes.OpExpr():
                return self._binary_operation(expression)
            case nodes.AwaitExpr():
                return self._from_syntax(expression.expr)
            case nodes.AssignmentExpr():
                return self(expression.value)
            case nodes.IndexExpr() if isinstance(expression.index, nodes.StrExpr):
                return _member(self(expression.base), expression.index.value)
            case nodes.RefExpr():
                return self._reference(expression)
            case nodes.CallExpr():
                return self._call(expression)
        return None

    def _sequence(self, expression: nodes.ListExpr | nodes.TupleExpr) -> Value:
        items = [
            all_items(self(item.expr)) or ANYTHING if isinstance(item, nodes.StarExpr) else self(item)
            for item in expression.items
        ]
        is_ordered = not any(isinstance(item, nodes.StarExpr) for item in expression.items)
        kind = "list" if isinstance(expression, nodes.ListExpr) else "tuple"
        return (list_shape(kind, items, is_ordered=is_ordered),)

    def _binary_operation(self, expression: nodes.OpExpr) -> Value | None:
        if expression.op not in ("|", "or", "+"):
            return None
        left, right = self(expression.left), self(expression.right)
        if expression.op == "or" and all(map(_is_truthy, left)):
            return left
        if expression.op == "or":
            return self._analysis.compact(union(tuple(shape for shape in left if shape != NONE), right))
        if expression.op == "|":
            return self.merged(left, right) if any(shape.members is not None for shape in (*left, *right)) else None
        if all(shape.items is not None for shape in (*left, *right)):
            return (list_shape("list", [all_items(left), all_items(right)]),)
        return _concatenate([left, right])

    def _reference(self, expression: nodes.RefExpr) -> Value | None:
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
        if expression.name == "value" and all(shape.text for shape in values):
            return values
        return (replace(ANYTHING[0], from_caller=any(shape.from_caller for shape in values)),)

    def _narrowed(self, value: Value, expression: nodes.Expression) -> Value:
        """Only strings and containers are followed. Of the rest, and of None, the type checker knows more."""
        typed = self._shapes.of(self._project.type_of(expression))
        is_left_out = value == (NONE,) and NONE in typed and any(shape.is_open for shape in typed)
        if is_left_out or any(shape.type == UNKNOWN for shape in typed):
            return value
        is_followed = (one.text or one.from_caller or one.members is not None or one.items is not None for one in value)
        if typed == (NONE,) or not any(is_followed):
            return typed
        return tuple(shape for shape in value if shape != NONE or NONE in typed) or typed

    def _call(self, call: nodes.CallExpr) -> Value | None:
        callee, given = call.callee, positional(call)
        target = self._project.target(callee)
        full_name = target.fullname if isinstance(target, nodes.SymbolNode) else ""
        if isinstance(call.analyzed, nodes.CastExpr):
            inner = self(call.analyzed.expr)
            return inner if all(shape.members for shape in inner) else None
        if full_name in _TO_DICTIONARY:
            return self.as_dictionary(call)
        if given and full_name in _COPIES:
            return self(given[0])
        if isinstance(target, nodes.TypeInfo) and (target.typeddict_type or target.is_named_tuple or is_model(target)):
            return calls.construct(target, call, self._shapes.of(self._project.type_of(call)), self._project, self)
        if isinstance(callee, nodes.MemberExpr) and (found := self._method(callee, call)):
            return found
        function, typed = self._project.callee(callee), self._shapes.of(self._project.type_of(call))
        is_own = function in self._project.scope_of and not isinstance(target, nodes.TypeInfo)
        if function and is_own and (function.is_coroutine or any(map(_is_imprecise, typed))):
            bound = calls.bind(self._analysis.parameters(function, callee), call, self)
            return self._analysis.returned(function, bound, self._depth + 1)
        return None

    def _method(self, callee: nodes.MemberExpr, call: nodes.CallExpr) -> Value | None:
        if isinstance(callee.expr, nodes.StrExpr):
            return self._f_string(callee.expr.value, callee.name, call)
        if callee.name not in ("copy", *_DUMPS) or self._project.callee(callee) in self._project.scope_of:
            return None
        receiver = self(callee.expr)
        if not all(shape.members is not None for shape in receiver):
            return None
        if callee.name == "copy":
            return receiver
        return calls.model_dump(receiver, self._project.type_of(callee.expr), call, self._project)

    def _f_string(self, template: str, method: str, call: nodes.CallExpr) -> Value | None:
        """mypy turns an f-string into calls of format and join."""
        given = positional(call)
        if method == "join" and not template and given and isinstance(given[0], nodes.ListExpr):
            return _concatenate([self(item) for item in given[0].items])
        is_plain = template == "{:{}}" and isinstance(given[-1], nodes.StrExpr) and not given[-1].value
        # How a member of an enum is printed depends on its class and on Python's version.
        if method == "format" and is_plain and not _is_enum(self._project.type_of(given[0])):
            return _concatenate([self(given[0])])
        return None


def _member(value: Value, name: str) -> Value | None:
    members = [shape.members.get(name) if shape.members else None for shape in value if shape != NONE]
    if not members or None in members:
        return None
    from_caller = any(shape.from_caller for shape in value)
    shapes = union(*(member.value for member in members if member))
    return tuple(replace(shape, from_caller=shape.from_caller or from_caller) for shape in shapes)


def _concatenate(parts: list[Value]) -> Value:
    texts = [[shape.text for shape in part] for part in parts]
    from_caller = any(shape.from_caller for part in parts for shape in part)
    if any(None in part for part in texts) or math.prod(map(len, texts)) > _MAX_SHAPES:
        return (replace(ANYTHING[0], from_caller=from_caller),)
    return tuple(Shape("str", "".join(map(str, one)), from_caller=from_caller) for one in itertools.product(*texts))


def _is_truthy(shape: Shape) -> bool:
    return bool(shape.text) or any(member.required for member in (shape.members or {}).values())


def _is_enum(type: types.ProperType | None) -> bool:
    if isinstance(type, types.UnionType):
        return all(_is_enum(types.get_proper_type(item)) for item in type.items)
    instance = type.fallback if isinstance(type, types.LiteralType) else type
    return isinstance(instance, types.Instance) and instance.type.is_enum


def _is_constant(variable: nodes.Node | None, value: nodes.Expression) -> bool:
    """An attribute that starts as None or as something empty is there to be changed."""
    if isinstance(value, nodes.DictExpr | nodes.ListExpr):
        return bool(value.items)
    if isinstance(value, nodes.CallExpr | nodes.NameExpr):
        is_attribute = isinstance(variable, nodes.Var) and bool(variable.info)
        return not is_attribute and getattr(value, "name", "") != "None"
    return isinstance(value, nodes.StrExpr | nodes.OpExpr | nodes.MemberExpr)


def _is_imprecise(shape: Shape) -> bool:
    """Whether the function's body may tell more than this return type does."""
    return shape.type == UNKNOWN or shape.is_open or any(map(_is_imprecise, all_items([shape])))

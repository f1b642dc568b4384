"""The values in calls: arguments bound to parameters, new instances of models, and the dictionaries made of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from mypy import nodes, types

from headwater.extractors.code.python.project import Project
from headwater.extractors.code.python.types import EMPTY, NONE, fields_of
from headwater.extractors.code.values import ANYTHING, Member, Shape, Value, merge_records, overlay, union
from headwater.model.schema import UNKNOWN

Evaluate = Callable[[nodes.Expression], Value]
Bindings = dict[nodes.Node, Value]


def bind(parameters: Sequence[nodes.Argument], call: nodes.CallExpr, evaluate: Evaluate) -> Bindings:
    """Binds a call's arguments to the parameters. One that a * or an open ** may fill could be anything."""
    by_place = [parameter for parameter in parameters if parameter.kind.is_positional()]
    bound: Bindings = {
        parameter.variable: evaluate(given) for parameter, given in zip(by_place, positional(call), strict=False)
    }
    named = keywords(call, evaluate)
    rest = dict(named.members or {})
    for parameter in parameters:
        if parameter.kind == nodes.ARG_STAR2:
            bound[parameter.variable] = (replace(named, members=rest),)
        elif parameter.variable in bound or parameter.kind == nodes.ARG_STAR:
            continue
        elif parameter.variable.name in rest:
            bound[parameter.variable] = rest.pop(parameter.variable.name).value
        elif named.is_open or nodes.ARG_STAR in call.arg_kinds:
            bound[parameter.variable] = (replace(ANYTHING[0], from_caller=named.from_caller),)
        elif parameter.initializer:
            bound[parameter.variable] = evaluate(parameter.initializer)
    return bound


def keywords(call: nodes.CallExpr, evaluate: Evaluate) -> Shape:
    """A call's keyword arguments as a dictionary, with those behind **."""
    found = EMPTY
    for argument, kind, name in zip(call.args, call.arg_kinds, call.arg_names, strict=True):
        if name:
            found = overlay(found, replace(EMPTY, members={name: Member(evaluate(argument))}))
        elif kind == nodes.ARG_STAR2:
            found = overlay(found, as_spread(evaluate(argument)))
    return found


def positional(call: nodes.CallExpr) -> list[nodes.Expression]:
    """A call's positional arguments up to the first *, after which no position is known."""
    end = call.arg_kinds.index(nodes.ARG_STAR) if nodes.ARG_STAR in call.arg_kinds else len(call.args)
    return [argument for argument, kind in zip(call.args[:end], call.arg_kinds, strict=False) if kind == nodes.ARG_POS]


def as_spread(value: Value) -> Shape:
    """The members that ** takes from a value. None is what `or {}` guards against, and adds nothing."""
    shapes = [EMPTY if shape.type == "None" else shape for shape in value]
    shapes = [replace(shape, members={}, is_open=True) if shape.members is None else shape for shape in shapes]
    return merge_records(shapes) if shapes else EMPTY


def construct(
    info: nodes.TypeInfo, call: nodes.CallExpr, typed: Value, project: Project, evaluate: Evaluate
) -> Value | None:
    """A new instance of a model. Its fields have their declared types, refined by the arguments and the defaults."""
    if len(typed) != 1 or not (declared := typed[0].members):
        return None
    named, variables = keywords(call, evaluate), fields_of(info)
    given = {name: evaluate(argument) for name, argument in zip(declared, positional(call), strict=False)}
    given |= {name: member.value for name, member in (named.members or {}).items()}
    for name, variable in variables.items():
        default = None if named.is_open else _field_option(project.only_value(variable), "default")
        value = given.get(_alias(variable, project, "alias") or name) or (evaluate(default) if default else None)
        given |= {name: value} if value and name not in given else {}
    return (refine(typed[0], given),)


def refine(declared: Shape, given: Mapping[str, Value]) -> Shape:
    """The declared record, with the given values where they tell more than its types do, as an event's name does."""
    members = dict(declared.members or {})
    for name, member in members.items():
        value = given.get(name, ())
        is_more_precise = any(shape.text or shape.members or shape.items or shape.from_caller for shape in value)
        is_known = not any(shape.type == UNKNOWN for shape in value)
        if is_more_precise and is_known and all(map(_is_refinable, member.value)):
            members[name] = member._replace(value=union(value, tuple(shape for shape in member.value if shape == NONE)))
    return replace(declared, members=members)


def model_dump(value: Value, type: types.ProperType | None, call: nodes.CallExpr, project: Project) -> Value | None:
    """The dictionary that pydantic's model_dump returns, given the call's options."""
    options = {name: argument for name, argument in zip(call.arg_names, call.args, strict=True) if name}
    variables = fields_of(type.type) if isinstance(type, types.Instance) else {}
    listed = {name: _texts(options[name]) for name in ("include", "exclude") if name in options}
    if None in listed.values():
        return None

    def is_on(option: str) -> bool:
        return option in options and getattr(options[option], "name", "") != "False"

    def dump(shape: Shape) -> Shape:
        members = {}
        for name, member in (shape.members or {}).items():
            if name in (listed.get("exclude") or ()) or name not in (listed.get("include") or [name]):
                continue
            if is_on("exclude_none") and NONE in member.value:
                member = Member(tuple(shape for shape in member.value if shape != NONE), False)
            has_default = name in variables and project.only_value(variables[name])
            if has_default and (is_on("exclude_unset") or is_on("exclude_defaults")):
                member = member._replace(required=False)
            alias = _alias(variables.get(name), project, "serialization_alias", "alias") if is_on("by_alias") else None
            members[alias or name] = member
        return replace(shape, type="dict", members=members)

    return tuple(map(dump, value))


def _is_refinable(shape: Shape) -> bool:
    has_contents = shape.text is not None or shape.members is not None or bool(shape.items)
    return has_contents or shape.type in ("str", "None", UNKNOWN)


def _field_option(assigned: nodes.Expression | None, name: str) -> nodes.Expression | None:
    """An argument of field(...) or Field(...). Anything else that is assigned is the default itself."""
    if not (isinstance(assigned, nodes.CallExpr) and getattr(assigned.callee, "name", "").lower() == "field"):
        return assigned if name == "default" else None
    first = next(iter(positional(assigned)), None) if name == "default" else None
    return assigned.args[assigned.arg_names.index(name)] if name in assigned.arg_names else first


def _alias(variable: nodes.Var | None, project: Project, *names: str) -> str | None:
    options = (_field_option(project.only_value(variable), name) for name in names)
    return next((option.value for option in options if isinstance(option, nodes.StrExpr)), None)


def _texts(expression: nodes.Expression) -> list[str] | None:
    if not isinstance(expression, nodes.SetExpr | nodes.ListExpr | nodes.TupleExpr):
        return None
    texts = [item.value for item in expression.items if isinstance(item, nodes.StrExpr)]
    return texts if len(texts) == len(expression.items) else None

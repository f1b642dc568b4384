"""Turns mypy's types into shapes.

Binds a call's arguments to a function's parameters.

Instances of TypedDicts, dataclasses and pydantic's models, and the dictionaries that are made of them.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from mypy import nodes, types
from mypy.expandtype import expand_type_by_instance
from mypy.maptype import map_instance_to_supertype

from headwater.extractors.code.events import ANYTHING, Member, Shape, Value, all_items, as_one, either, laid_over
from headwater.extractors.code.python.project import Project
from headwater.extractors.sdk.nested_fields import MAX_DEPTH
from headwater.model.schema import UNKNOWN

NONE = Shape("None")
EMPTY = Shape("dict", members={})

_SEQUENCES = ("typing.Sequence", "typing.AbstractSet")
_NO_SEQUENCES = ("builtins.str", "builtins.bytes", "builtins.bytearray")
_MAX_RECORDS = 2000
"""In one type. Models that refer to one another have more paths than anybody could list."""

Evaluate = Callable[[nodes.Expression], Value]
Bindings = dict[nodes.Node, Value]


def text(value: str) -> Value:
    return (Shape("str", text=value),)


def listing(kind: str, items: Sequence[Value], *, is_ordered: bool = False) -> Shape:
    shape = Shape(kind, items=tuple(items))
    return Shape(f"{kind}[{_spelled(all_items([shape]))}]", items=shape.items, is_ordered=is_ordered)


def _spelled(value: Value) -> str:
    """Not with ` | `, which parts a column's own types."""
    return "|".join(sorted({each.type for each in value})) or UNKNOWN


class Shapes:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._room = 0
        self._known: dict[types.Type | None, Value] = {}

    def of(self, type: types.Type | None) -> Value:
        if type not in self._known:
            self._room = _MAX_RECORDS
            self._known[type] = self._of(type, ())
        return self._known[type]

    def enum_value(self, enum: nodes.TypeInfo, member: str) -> Value:
        value = self._project.only_value(enum.names[member].node) if member in enum.names else None
        if isinstance(value, nodes.StrExpr):
            return text(value.value)
        if isinstance(value, nodes.CallExpr) and enum.has_base("enum.StrEnum") and not value.args:
            return ANYTHING if "_generate_next_value_" in enum.names else text(member.lower())  # It is auto().
        return (Shape(enum.name),)

    def _of(self, written: types.Type | None, above: tuple[object, ...]) -> Value:
        type = types.get_proper_type(written)
        if len(above) > MAX_DEPTH:
            return ANYTHING
        match type:
            case types.NoneType():
                return (NONE,)
            case types.UnionType():
                return either(
                    *(self._of(each, (*above, None) if written is not type else above) for each in type.items)
                )
            case types.LiteralType() if type.is_enum_literal():
                return self.enum_value(type.fallback.type, str(type.value))
            case types.LiteralType():
                is_text = type.fallback.type.fullname == "builtins.str"
                return text(str(type.value)) if is_text else self._of(type.fallback, above)
            case types.TypedDictType():
                identity = type.fallback.type if not type.is_anonymous() else None
                return self._record("dict", type.items, type.required_keys, identity, above)
            case types.TupleType() if names := type.partial_fallback.type.metadata.get("namedtuple", {}).get("fields"):
                info = type.partial_fallback.type
                return self._record(info.name, dict(zip(names, type.items, strict=True)), set(names), info, above)
            case types.TupleType():
                return (listing("tuple", [self._of(each, (*above, None)) for each in type.items], is_ordered=True),)
            case types.TypeVarType():
                return self._of(type.upper_bound, above)
            case types.Instance():
                return self._of(type.last_known_value, above) if type.last_known_value else self._instance(type, above)
        return ANYTHING

    def _instance(self, type: types.Instance, above: tuple[object, ...]) -> Value:
        info = type.type
        if info.fullname == "builtins.object":
            return ANYTHING
        if info.is_newtype:
            return self._of(info.bases[0], above)
        if info.is_enum:
            return either(*(self.enum_value(info, name) for name in info.enum_members)) or (Shape(info.name),)
        if is_model(info):
            fields = {
                name: each.type and expand_type_by_instance(each.type, map_instance_to_supertype(type, each.info))
                for name, each in fields_of(info)
            }
            return self._record(info.name, fields, set(fields), info, above)
        for base in info.mro:
            if base.fullname == "typing.Mapping" or (
                base.fullname in _SEQUENCES and info.fullname not in _NO_SEQUENCES
            ):
                inner = [self._of(each, (*above, None)) for each in map_instance_to_supertype(type, base).args]
                if base.fullname == "typing.Mapping":
                    return (Shape(f"dict[{', '.join(map(_spelled, inner))}]", members={}, is_open=True),)
                return (listing(info.name if info.module_name == "builtins" else "list", inner),)
        return (Shape(info.name),)

    def _record(
        self,
        name: str,
        fields: Mapping[str, types.Type | None],
        required: set[str],
        identity: object,
        above: tuple[object, ...],
    ) -> Value:
        self._room -= 1
        if (identity and identity in above) or len(above) == MAX_DEPTH or self._room < 0:
            return (Shape(name, members={}, is_cut=True),)
        members = {key: Member(self._of(each, (*above, identity)), key in required) for key, each in fields.items()}
        return (Shape(name, members=members),)


def is_model(info: nodes.TypeInfo) -> bool:
    """A dataclass, or a class of attrs or pydantic. mypy knows the last only by the name that was imported."""
    return any(
        "dataclass" in each.metadata or "attrs" in each.metadata or any(map(_is_pydantics, _ancestry(each.defn)))
        for each in info.mro
    )


def fields_of(info: nodes.TypeInfo) -> Iterator[tuple[str, nodes.Var]]:
    """Those of its bases first, in the order in which they are annotated."""
    found = {}
    for each in reversed(info.mro):
        for statement in each.defn.defs.body if each.module_name != "builtins" else ():
            if isinstance(statement, nodes.AssignmentStmt) and isinstance(name := statement.lvalues[0], nodes.NameExpr):
                variable = name.node
                is_private = name.name == "model_config" or (
                    name.name.startswith("_") and "dataclass" not in each.metadata
                )
                if (
                    statement.new_syntax
                    and isinstance(variable, nodes.Var)
                    and not (variable.is_classvar or is_private)
                ):
                    found[name.name] = variable
    return iter(found.items())


def _ancestry(definition: nodes.ClassDef) -> Iterator[nodes.Expression]:
    for each in (*definition.base_type_exprs, *definition.decorators):
        yield each.callee if isinstance(each, nodes.CallExpr) else each


def _is_pydantics(expression: nodes.Expression) -> bool:
    while isinstance(expression, nodes.MemberExpr) and not expression.node:
        expression = expression.expr
    variable = expression.node if isinstance(expression, nodes.RefExpr) else None
    type = types.get_proper_type(variable.type) if isinstance(variable, nodes.Var) else None
    module = type.missing_import_name if isinstance(type, types.AnyType) else None
    return (
        bool(module)
        and variable is not None
        and any(word in f"{module} {variable.name}" for word in ("pydantic", "BaseModel", "SQLModel"))
    )


def keywords(call: nodes.CallExpr, evaluate: Evaluate) -> Shape:
    """As a dictionary, with those behind **."""
    found = EMPTY
    for argument, kind, name in zip(call.args, call.arg_kinds, call.arg_names, strict=True):
        if name:
            found = laid_over(found, replace(EMPTY, members={name: Member(evaluate(argument))}))
        elif kind == nodes.ARG_STAR2:
            found = laid_over(found, as_spread(evaluate(argument)))
    return found


def as_spread(value: Value) -> Shape:
    """What ** makes of it. None is what `or {}` guards against, and adds nothing."""
    shapes = [
        EMPTY if each.type == "None" else each if each.members is not None else replace(each, members={}, is_open=True)
        for each in value
    ]
    return as_one(shapes) if shapes else EMPTY


def positional(call: nodes.CallExpr) -> list[nodes.Expression]:
    """Up to the first *, after which no place is known."""
    end = call.arg_kinds.index(nodes.ARG_STAR) if nodes.ARG_STAR in call.arg_kinds else len(call.args)
    return [each for each, kind in zip(call.args[:end], call.arg_kinds, strict=False) if kind == nodes.ARG_POS]


def bind(parameters: Sequence[nodes.Argument], call: nodes.CallExpr, evaluate: Evaluate) -> Bindings:
    """One that a * or an open ** may fill could be anything."""
    by_place = [each for each in parameters if each.kind.is_positional()]
    bound: Bindings = {each.variable: evaluate(given) for each, given in zip(by_place, positional(call), strict=False)}
    named = keywords(call, evaluate)
    rest = dict(named.members or {})
    for each in parameters:
        if each.kind == nodes.ARG_STAR2:
            bound[each.variable] = (replace(named, members=rest),)
        elif each.variable in bound or each.kind == nodes.ARG_STAR:
            continue
        elif each.variable.name in rest:
            bound[each.variable] = rest.pop(each.variable.name).value
        elif named.is_open or nodes.ARG_STAR in call.arg_kinds:
            bound[each.variable] = (replace(ANYTHING[0], from_caller=named.from_caller),)
        elif each.initializer:
            bound[each.variable] = evaluate(each.initializer)
    return bound


def constructed(
    info: nodes.TypeInfo, call: nodes.CallExpr, typed: Value, project: Project, evaluate: Evaluate
) -> Value | None:
    """Its fields have their declared types. The arguments and defaults tell what those leave open, as a name."""
    if len(typed) != 1 or not (declared := typed[0].members):
        return None
    named, variables = keywords(call, evaluate), dict(fields_of(info))
    given = {name: evaluate(each) for name, each in zip(declared, positional(call), strict=False)}
    given |= {name: member.value for name, member in (named.members or {}).items()}
    for name, variable in variables.items():
        default = None if named.is_open else _option(project.only_value(variable), "default")
        value = given.get(_alias(variable, project, "alias") or name) or (evaluate(default) if default else None)
        given |= {name: value} if value and name not in given else {}
    return (refined(typed[0], given),)


def refined(declared: Shape, given: Mapping[str, Value]) -> Shape:
    members = dict(declared.members or {})
    for name, member in members.items():
        value = given.get(name, ())
        says_more = any(each.text or each.members or each.items or each.from_caller for each in value)
        if says_more and all(map(_is_vague, member.value)) and not any(each.type == UNKNOWN for each in value):
            members[name] = member._replace(value=either(value, tuple(each for each in member.value if each == NONE)))
    return replace(declared, members=members)


def dumped(value: Value, type: types.ProperType | None, call: nodes.CallExpr, project: Project) -> Value | None:
    """As by model_dump, with its options."""
    options = {name: each for name, each in zip(call.arg_names, call.args, strict=True) if name}
    variables = dict(fields_of(type.type)) if isinstance(type, types.Instance) else {}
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
                member = Member(tuple(each for each in member.value if each != NONE), False)
            has_default = name in variables and project.only_value(variables[name])
            if has_default and (is_on("exclude_unset") or is_on("exclude_defaults")):
                member = member._replace(required=False)
            alias = _alias(variables.get(name), project, "serialization_alias", "alias") if is_on("by_alias") else None
            members[alias or name] = member
        return replace(shape, type="dict", members=members)

    return tuple(map(dump, value))


def _is_vague(shape: Shape) -> bool:
    return (
        shape.text is not None
        or shape.type in ("str", "None", UNKNOWN)
        or shape.members is not None
        or bool(shape.items)
    )


def _option(assigned: nodes.Expression | None, name: str) -> nodes.Expression | None:
    """Of field(...) or Field(...). Anything else that is assigned is the default itself."""
    is_field = isinstance(assigned, nodes.CallExpr) and getattr(assigned.callee, "name", "").lower() == "field"
    if not (is_field and isinstance(assigned, nodes.CallExpr)):
        return assigned if name == "default" else None
    first = next(iter(positional(assigned)), None) if name == "default" else None
    return next((each for each, key in zip(assigned.args, assigned.arg_names, strict=True) if key == name), first)


def _alias(variable: nodes.Var | None, project: Project, *names: str) -> str | None:
    options = (_option(project.only_value(variable), name) for name in names)
    return next((each.value for each in options if isinstance(each, nodes.StrExpr)), None)


def _texts(expression: nodes.Expression) -> list[str] | None:
    if not isinstance(expression, nodes.SetExpr | nodes.ListExpr | nodes.TupleExpr):
        return None
    texts = [each.value for each in expression.items if isinstance(each, nodes.StrExpr)]
    return texts if len(texts) == len(expression.items) else None

"""Converts mypy's types to abstract values."""

from collections.abc import Iterator, Mapping, Sequence

from mypy import nodes, types
from mypy.expandtype import expand_type_by_instance
from mypy.maptype import map_instance_to_supertype

from headwater.extractors.code.python.project import Project
from headwater.extractors.code.values import ANYTHING, Member, Shape, Value, all_items, union
from headwater.extractors.sdk.nested_fields import MAX_DEPTH
from headwater.model.schema import UNKNOWN

NONE = Shape("None")
EMPTY = Shape("dict", members={})

_SEQUENCES = ("typing.Sequence", "typing.AbstractSet")
_NO_SEQUENCES = ("builtins.str", "builtins.bytes", "builtins.bytearray")
_MAX_RECORDS = 2000
"""The most records in one type. Models that refer to one another have more paths than anybody could list."""

_Fields = Mapping[str, types.Type | None]
_Above = tuple[object, ...]
"""The records that enclose a type, with None for each other level."""


class Shapes:
    """Converts types to values, and remembers them."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._budget = 0
        self._known: dict[types.Type | None, Value] = {}

    def of(self, type: types.Type | None) -> Value:
        if type not in self._known:
            self._budget = _MAX_RECORDS
            self._known[type] = self._of(type, ())
        return self._known[type]

    def enum_value(self, enum: nodes.TypeInfo, member: str) -> Value:
        value = self._project.only_value(enum.names[member].node) if member in enum.names else None
        if isinstance(value, nodes.StrExpr):
            return string_value(value.value)
        if isinstance(value, nodes.CallExpr) and enum.has_base("enum.StrEnum") and not value.args:
            return ANYTHING if "_generate_next_value_" in enum.names else string_value(member.lower())  # It is auto().
        return (Shape(enum.name),)

    def _of(self, written: types.Type | None, above: _Above) -> Value:
        type = types.get_proper_type(written)
        if len(above) > MAX_DEPTH:
            return ANYTHING
        match type:
            case types.NoneType():
                return (NONE,)
            case types.UnionType():
                return union(*(self._of(item, (*above, None) if written is not type else above) for item in type.items))
            case types.LiteralType() if type.is_enum_literal():
                return self.enum_value(type.fallback.type, str(type.value))
            case types.LiteralType():
                is_text = type.fallback.type.fullname == "builtins.str"
                return string_value(str(type.value)) if is_text else self._of(type.fallback, above)
            case types.TypedDictType():
                identity = type.fallback.type if not type.is_anonymous() else None
                return self._record("dict", type.items, type.required_keys, identity, above)
            case types.TupleType() if names := type.partial_fallback.type.metadata.get("namedtuple", {}).get("fields"):
                info = type.partial_fallback.type
                return self._record(info.name, dict(zip(names, type.items, strict=True)), set(names), info, above)
            case types.TupleType():
                return (list_shape("tuple", [self._of(item, (*above, None)) for item in type.items], is_ordered=True),)
            case types.TypeVarType():
                return self._of(type.upper_bound, above)
            case types.Instance():
                return self._of(type.last_known_value, above) if type.last_known_value else self._instance(type, above)
        return ANYTHING

    def _instance(self, type: types.Instance, above: _Above) -> Value:
        info = type.type
        if info.fullname == "builtins.object":
            return ANYTHING
        if info.is_newtype:
            return self._of(info.bases[0], above)
        if info.is_enum:
            return union(*(self.enum_value(info, name) for name in info.enum_members)) or (Shape(info.name),)
        if is_model(info):
            fields = {
                name: variable.type
                and expand_type_by_instance(variable.type, map_instance_to_supertype(type, variable.info))
                for name, variable in fields_of(info).items()
            }
            return self._record(info.name, fields, set(fields), info, above)
        for base in info.mro:
            is_mapping = base.fullname == "typing.Mapping"
            if is_mapping or (base.fullname in _SEQUENCES and info.fullname not in _NO_SEQUENCES):
                inner = [self._of(argument, (*above, None)) for argument in map_instance_to_supertype(type, base).args]
                if is_mapping:
                    return (Shape(f"dict[{', '.join(map(_type_name, inner))}]", members={}, is_open=True),)
                return (list_shape(info.name if info.module_name == "builtins" else "list", inner),)
        return (Shape(info.name),)

    def _record(self, name: str, fields: _Fields, required: set[str], identity: object, above: _Above) -> Value:
        self._budget -= 1
        if (identity and identity in above) or len(above) == MAX_DEPTH or self._budget < 0:
            return (Shape(name, members={}, is_cut=True),)
        members = {key: Member(self._of(field, (*above, identity)), key in required) for key, field in fields.items()}
        return (Shape(name, members=members),)


def string_value(value: str) -> Value:
    return (Shape("str", text=value),)


def list_shape(kind: str, items: Sequence[Value], *, is_ordered: bool = False) -> Shape:
    shape = Shape(kind, items=tuple(items))
    return Shape(f"{kind}[{_type_name(all_items([shape]))}]", items=shape.items, is_ordered=is_ordered)


def is_model(info: nodes.TypeInfo) -> bool:
    """A dataclass, or a class of attrs or pydantic. mypy knows the last only by the name that was imported."""
    return any(
        "dataclass" in base.metadata or "attrs" in base.metadata or any(map(_is_from_pydantic, _ancestry(base.defn)))
        for base in info.mro
    )


def fields_of(info: nodes.TypeInfo) -> dict[str, nodes.Var]:
    """A model's fields: those of its bases first, in the order in which they are annotated."""
    fields = {}
    for base in reversed(info.mro):
        for statement in base.defn.defs.body if base.module_name != "builtins" else ():
            if not (isinstance(statement, nodes.AssignmentStmt) and statement.new_syntax):
                continue
            target = statement.lvalues[0]
            if isinstance(target, nodes.NameExpr) and isinstance(target.node, nodes.Var):
                is_private = target.name.startswith("_") and "dataclass" not in base.metadata
                if not (target.node.is_classvar or is_private or target.name == "model_config"):
                    fields[target.name] = target.node
    return fields


def _type_name(value: Value) -> str:
    """Joined by `|` without spaces, since ` | ` separates a column's own types."""
    return "|".join(sorted({shape.type for shape in value})) or UNKNOWN


def _ancestry(definition: nodes.ClassDef) -> Iterator[nodes.Expression]:
    for expression in (*definition.base_type_exprs, *definition.decorators):
        yield expression.callee if isinstance(expression, nodes.CallExpr) else expression


def _is_from_pydantic(expression: nodes.Expression) -> bool:
    while isinstance(expression, nodes.MemberExpr) and not expression.node:
        expression = expression.expr
    if not (isinstance(expression, nodes.RefExpr) and isinstance(variable := expression.node, nodes.Var)):
        return False
    type = types.get_proper_type(variable.type)
    module = type.missing_import_name if isinstance(type, types.AnyType) else None
    return bool(module) and any(word in f"{module} {variable.name}" for word in ("pydantic", "BaseModel", "SQLModel"))

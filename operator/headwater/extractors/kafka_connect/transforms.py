"""Single message transforms: how each changes a record's topic and fields."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from headwater.extractors.kafka_connect.config import Settings
from headwater.extractors.sdk.java_regex import JavaRegex
from headwater.model.base import unique
from headwater.model.column_names import enclosing
from headwater.model.declaration import ANY_COLUMN, ColumnMapping, Edge, IndirectColumn
from headwater.model.errors import InvalidInputError
from headwater.model.schema import Schema

_KEEP_NAMES = frozenset(
    {
        *("Cast", "DropHeaders", "Filter", "InsertField", "InsertHeader", "MaskField", "SetSchemaMetadata"),
        *("TimestampConverter", "TimezoneConverter", "TombstoneHandler", "ValueToKey", "HeaderToValue"),
        *("ExtractChangedRecordState", "PartitionRouting"),
    }
)
_ROUTE_BY_CONTENT = ("TimestampRouter", "MessageTimestampRouter", "ContentBasedRouter", "EventRouter", "ExtractTopic")
_KEY_SETTINGS = {"ValueToKey": "fields", "ExtractField": "field", "PartitionRouting": "partition.payload.fields"}
_FIELD_SETTINGS = ("field", "fields", "spec", "renames", "include", "whitelist")
_ENVELOPE = frozenset({"before", "after"})


@dataclass(frozen=True)
class Records:
    """The records on their way from one input through a connector: their topic, and where each column is."""

    input: str
    topic: str
    fields: list[tuple[str, str]] = field(default_factory=list)
    """Each column of the input, with a field of the value that holds it now."""
    is_complete: bool = False
    """Whether `fields` lists every field that comes from the input."""
    keys: tuple[str, ...] = ()
    """The input's columns that a setting makes a key of, or routes by. No record gets through without them."""
    named: tuple[str, ...] = ()
    """Those that a transform works on."""

    @classmethod
    def of(cls, input: str, topic: str, schema: Schema | None) -> "Records":
        fields = [(column.name, column.name) for column in schema.columns] if schema else []
        return cls(input, topic, fields, bool(schema and schema.complete))

    def renamed(self, new_name: Callable[[str], str | None]) -> "Records":
        """A field whose new name is None is dropped."""
        return replace(self, fields=[(column, new) for column, name in self.fields if (new := new_name(name))])

    def inside(self, outer: str) -> "Records":
        return self.renamed(lambda name: name.removeprefix(f"{outer}.") if name.startswith(f"{outer}.") else None)

    def columns_in(self, names: Collection[str]) -> list[str]:
        """The input's columns that these fields hold. Some settings leave out Debezium's envelope."""
        paths = {*names, *(f"after.{name.removeprefix('change.')}" for name in names)}
        return unique(column for column, name in self.fields if paths & ({name, *enclosing(name)} - _ENVELOPE))

    def keyed_by(self, names: Collection[str]) -> "Records":
        return replace(self, keys=(*self.keys, *self.columns_in(names)))

    def untraced(self) -> "Records":
        return replace(self, fields=[], is_complete=False)

    def edge_to(self, output: str, schema: Schema | None, spell: Callable[[str], str] = str) -> Edge:
        """If the output's complete schema lacks a field, the settings were not understood in full."""
        present = {column.name for column in schema.columns} if schema and schema.complete else None
        named = [(column, spell(name)) for column, name in self.fields]
        fitting = [(column, name) for column, name in named if present is None or present & {name, *enclosing(name)}]
        is_complete = self.is_complete and dict(fitting).keys() == dict(named).keys()
        indirect = [IndirectColumn(from_=column, transformation="key") for column in unique(self.keys)]
        indirect += (
            IndirectColumn(from_=column, to=name, transformation="transform", only_named=True)
            for column, name in fitting
            if column in self.named
        )
        return Edge(
            from_=self.input,
            to=output,
            columns=[ColumnMapping(from_=column, to=name) for column, name in fitting],
            indirect_columns=indirect if fitting else [],
            untraced_columns=[ANY_COLUMN] if fitting and not is_complete else [],
            passes_on=bool(fitting),
        )


class Transforms:
    """A connector's chain of single message transforms."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._chain = [settings.under(f"transforms.{name}.") for name in settings.get_list("transforms")]
        self.unknown = [kind for kind in map(_kind, self._chain) if kind not in (*_RULES, *_KEEP_NAMES)]
        if routers := [kind for kind in self.unknown if kind in _ROUTE_BY_CONTENT]:
            raise InvalidInputError(f"its transform {routers[0]} picks each record's topic as it runs")

    @property
    def keeps_topics(self) -> bool:
        return not any(_RULES.get(kind) in (_regex_router, _logical_table_router) for kind in map(_kind, self._chain))

    def apply(self, records: Records) -> Records:
        for transform in self._chain:
            kind, applies = _kind(transform), self._applies(transform, records.topic)
            if applies is not False:
                records = _with_named_columns(records, transform)
            if applies is False or kind in _KEEP_NAMES or transform.get("type").endswith("$Key"):
                continue
            changed = _RULES[kind](records, transform) if kind in _RULES else records.untraced()
            if applies is None and changed.topic != records.topic:
                raise InvalidInputError(f"its transform {kind} routes only some records, by what they hold")
            records = changed if applies or changed == records else records.untraced()
        return records

    def _applies(self, transform: Settings, topic: str) -> bool | None:
        """Whether the transform's predicate holds for the topic, or None if that depends on the record."""
        if not (name := transform.get("predicate")):
            return True
        predicate, negated = self._settings.under(f"predicates.{name}."), transform.is_true("negate")
        if _kind(predicate) == "RecordIsTombstone":
            return negated  # A tombstone has no value to follow.
        if _kind(predicate) == "TopicNameMatches":
            return JavaRegex(predicate.require("pattern")).matches(topic) != negated
        return None


def _with_named_columns(records: Records, transform: Settings) -> Records:
    kind = _kind(transform)
    if kind in _KEY_SETTINGS and (kind != "ExtractField" or transform.get("type").endswith("$Key")):
        return records.keyed_by(transform.get_list(_KEY_SETTINGS[kind]))
    if kind == "Filter" and (condition := transform.get("condition", "filter.condition")):
        return records.keyed_by(re.findall(r"\w+", condition))
    # A list has items such as `total`, `total:int64` or `total:amount`.
    names = [item.partition(":")[0].strip() for key in _FIELD_SETTINGS for item in transform.get_list(key)]
    return replace(records, named=(*records.named, *records.columns_in(names)))


def top_level(name: str) -> str:
    return next(iter(enclosing(name)), name)


def unwrap(records: Records, _: Settings | None = None) -> Records:
    """Replaces Debezium's envelope with the new row. Records without an envelope pass unchanged."""
    inner = records.inside("after")
    return inner if inner.fields else records


def _kind(transform: Settings) -> str:
    return transform.require("type").rpartition(".")[2].partition("$")[0]


def _routed(records: Records, regex: str, replacement: str) -> Records:
    topic = JavaRegex(regex).rewrite(records.topic, replacement)
    return records if topic is None else replace(records, topic=topic)


def _regex_router(records: Records, settings: Settings) -> Records:
    return _routed(records, settings.require("regex"), settings.get("replacement"))


def _logical_table_router(records: Records, settings: Settings) -> Records:
    return _routed(records, settings.require("topic.regex"), settings.require("topic.replacement"))


def _replace_field(records: Records, settings: Settings) -> Records:
    kept, dropped = settings.get_list("include", "whitelist"), settings.get_list("exclude", "blacklist")
    renames = settings.get_pairs("renames")

    def new_name(name: str) -> str | None:
        top = top_level(name)
        return None if top in dropped or (kept and top not in kept) else renames.get(top, top) + name.removeprefix(top)

    return records.renamed(new_name)


def _extract_field(records: Records, settings: Settings) -> Records:
    inner = records.inside(settings.require("field"))
    return inner if inner.fields else records.untraced()


_RULES: dict[str, Callable[[Records, Settings], Records]] = {
    "RegexRouter": _regex_router,
    "ByLogicalTableRouter": _logical_table_router,
    "ToLogicalTopicRouter": _logical_table_router,
    "ExtractNewRecordState": unwrap,
    "UnwrapFromEnvelope": unwrap,
    "ReplaceField": _replace_field,
    "ExtractField": _extract_field,
    "HoistField": lambda records, settings: records.renamed(lambda name: f"{settings.require('field')}.{name}"),
    "Flatten": lambda records, settings: records.renamed(
        lambda name: name.replace(".", settings.get("delimiter", default="."))
    ),
}

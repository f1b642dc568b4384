"""What is known of the records on their way from one input through a connector.

Follows records through a connector's single message transforms.

What the tracing of one connector has to go on, and what it finds.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from headwater.extractors.kafka_connect.config import Connector, Filter, Settings, java_regex, replaced
from headwater.model.base import united
from headwater.model.declaration import ANY_COLUMN, ColumnMapping, Edge
from headwater.model.errors import InvalidInputError
from headwater.model.lineage import enclosing
from headwater.model.scans import SchemaLookup
from headwater.model.schema import Column, Schema

_CHANGE_NO_NAME = frozenset(
    {
        *("Cast", "DropHeaders", "Filter", "InsertField", "InsertHeader", "MaskField", "SetSchemaMetadata"),
        *("TimestampConverter", "TimezoneConverter", "TombstoneHandler", "ValueToKey", "HeaderToValue"),
        *("ExtractChangedRecordState", "PartitionRouting"),
    }
)
_ROUTE_BY_CONTENT = ("TimestampRouter", "MessageTimestampRouter", "ContentBasedRouter", "EventRouter", "ExtractTopic")

_NO_TOPIC = re.compile(r"[^A-Za-z0-9._-]")


@dataclass(frozen=True)
class Records:
    input: str
    topic: str
    fields: list[tuple[str, str]] = field(default_factory=list)
    """Each column of the input, with a field of the value that holds it now."""
    is_whole: bool = False
    """No other field comes from the input."""

    @classmethod
    def of(cls, input: str, topic: str, schema: Schema | None) -> "Records":
        fields = [(column.name, column.name) for column in schema.columns] if schema else []
        return cls(input, topic, fields, bool(schema and schema.complete))

    def renamed(self, new_name: Callable[[str], str | None]) -> "Records":
        """None drops a field."""
        return replace(self, fields=[(column, new) for column, name in self.fields if (new := new_name(name))])

    def inside(self, outer: str) -> "Records":
        return self.renamed(lambda name: name.removeprefix(f"{outer}.") if name.startswith(f"{outer}.") else None)

    def untraced(self) -> "Records":
        return replace(self, fields=[], is_whole=False)

    def edge_to(self, output: str, schema: Schema | None, spell: Callable[[str], str] = str) -> Edge:
        """If the output's complete schema lacks a field, the settings were not understood in full."""
        present = {column.name for column in schema.columns} if schema and schema.complete else None
        named = [(column, spell(name)) for column, name in self.fields]
        fitting = [(a, b) for a, b in named if present is None or not present.isdisjoint([b, *enclosing(b)])]
        is_whole = self.is_whole and {a for a, _ in fitting} == {a for a, _ in named}
        return Edge(
            from_=self.input,
            to=output,
            columns=[ColumnMapping(from_=column, to=name) for column, name in fitting],
            untraced_columns=[ANY_COLUMN] if fitting and not is_whole else [],
        )


def top_level(name: str) -> str:
    return next(iter(enclosing(name)), name)


class Transforms:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._chain = [settings.under(f"transforms.{name}.") for name in settings.listed("transforms")]
        self.unknown = [kind for kind in map(_kind, self._chain) if kind not in (*_RULES, *_CHANGE_NO_NAME)]
        if routers := [kind for kind in self.unknown if kind in _ROUTE_BY_CONTENT]:
            raise InvalidInputError(f"its transform {routers[0]} picks each record's topic as it runs")

    @property
    def keeps_topics(self) -> bool:
        return not any(_RULES.get(_kind(each)) in (_regex_router, _logical_table_router) for each in self._chain)

    def apply(self, records: Records) -> Records:
        for each in self._chain:
            kind, applies = _kind(each), self._applies(each, records.topic)
            if applies is False or kind in _CHANGE_NO_NAME or each.get("type").endswith("$Key"):
                continue
            changed = _RULES[kind](records, each) if kind in _RULES else records.untraced()
            if applies is None and changed.topic != records.topic:
                raise InvalidInputError(f"its transform {kind} routes only some records, by what they hold")
            records = changed if applies or changed == records else records.untraced()
        return records

    def _applies(self, transform: Settings, topic: str) -> bool | None:
        """None if that depends on the record."""
        if not (name := transform.get("predicate")):
            return True
        predicate, negated = self._settings.under(f"predicates.{name}."), transform.is_on("negate")
        if _kind(predicate) == "RecordIsTombstone":
            return negated  # A tombstone has no value to follow.
        if _kind(predicate) == "TopicNameMatches":
            return bool(java_regex(predicate.need("pattern")).fullmatch(topic)) != negated
        return None


def _kind(transform: Settings) -> str:
    return transform.need("type").rpartition(".")[2].partition("$")[0]


def _routed(records: Records, regex: str, replacement: str) -> Records:
    found = java_regex(regex).fullmatch(records.topic)
    return replace(records, topic=replaced(found, replacement)) if found else records


def _regex_router(records: Records, settings: Settings) -> Records:
    return _routed(records, settings.need("regex"), settings.get("replacement"))


def _logical_table_router(records: Records, settings: Settings) -> Records:
    return _routed(records, settings.need("topic.regex"), settings.need("topic.replacement"))


def unwrapped(records: Records, _: Settings | None = None) -> Records:
    """Debezium's envelope gives way to the new row. What has no envelope passes as it is."""
    inner = records.inside("after")
    return inner if inner.fields else records


def _replace_field(records: Records, settings: Settings) -> Records:
    kept, dropped = settings.listed("include", "whitelist"), settings.listed("exclude", "blacklist")
    renames = {old.strip(): new.strip() for old, _, new in (each.partition(":") for each in settings.listed("renames"))}

    def new_name(name: str) -> str | None:
        top = top_level(name)
        return None if top in dropped or (kept and top not in kept) else renames.get(top, top) + name.removeprefix(top)

    return records.renamed(new_name)


def _extract_field(records: Records, settings: Settings) -> Records:
    inner = records.inside(settings.need("field"))
    return inner if inner.fields else records.untraced()


_RULES: dict[str, Callable[[Records, Settings], Records]] = {
    "RegexRouter": _regex_router,
    "ByLogicalTableRouter": _logical_table_router,
    "ToLogicalTopicRouter": _logical_table_router,
    "ExtractNewRecordState": unwrapped,
    "UnwrapFromEnvelope": unwrapped,
    "ReplaceField": _replace_field,
    "ExtractField": _extract_field,
    "HoistField": lambda records, settings: records.renamed(lambda name: f"{settings.need('field')}.{name}"),
    "Flatten": lambda records, settings: records.renamed(
        lambda name: name.replace(".", settings.get("delimiter", default="."))
    ),
}


@dataclass
class Tracing:
    connector: Connector
    kafka: str
    look_up: SchemaLookup
    written: dict[str, Schema]
    """The fields that source connectors put into each topic, for those whose schema nobody has registered."""
    routes: list[Edge] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    """Those of which it is not known where they lead. A pattern may stand for several."""
    outputs: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)

    def topic_uri(self, topic: str, cluster: str | None = None) -> str:
        if not topic or _NO_TOPIC.search(topic):
            raise InvalidInputError("its settings give a topic a name that Kafka does not allow")
        return f"{cluster or self.kafka}/{topic}"

    def transforms(self) -> Transforms:
        transforms = Transforms(self.connector.settings)
        self.gaps += (f"its transform {kind} is not known, so columns are not traced" for kind in transforms.unknown)
        return transforms

    def produce(self, records: Records, cluster: str | None = None) -> None:
        uri = self.topic_uri(records.topic, cluster)
        self.routes.append(edge := records.edge_to(uri, self.look_up(cluster or self.kafka).get(uri)))
        names = [each.name for each in self.written[uri].columns] if uri in self.written else []
        self.written[uri] = Schema(
            columns=[Column(name=name) for name in united([names, (each.to for each in edge.columns)])]
        )

    def topics(self, wanted: Filter, cluster: str | None = None) -> Iterator[Records]:
        """The records of each topic that the catalog, the worker or another connector knows of."""
        cluster = cluster or self.kafka
        known = self.look_up(cluster)
        names = {uri.removeprefix(f"{cluster}/") for uri in (*known, *self.written) if uri.startswith(f"{cluster}/")}
        names |= set(self.connector.active_topics) if self.connector.direction == "sink" else set()
        for name in sorted(filter(wanted, names | set(wanted.names))):
            uri = self.topic_uri(name, cluster)
            schema = known.get(uri)
            yield Records.of(uri, name, schema if schema and schema.complete else self.written.get(uri, schema))

    def consumed(self) -> list[Records]:
        """What a sink reads."""
        settings = self.connector.settings
        names = [re.escape(name).replace("\\-", "-") for name in settings.listed("topics")]
        found = list(self.topics(Filter(names or [settings.need("topics.regex", "topics")])))
        self.gaps += [] if found else [f"no known topic matches its topics.regex; scan {self.kafka}"]
        return found

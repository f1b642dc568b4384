"""The state of tracing one connector: what is known of its topics, and the lineage found so far."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from headwater.extractors.kafka_connect.config import Connector, RegexFilter
from headwater.extractors.kafka_connect.transforms import Records, Transforms
from headwater.model.base import ordered_union
from headwater.model.declaration import Edge
from headwater.model.errors import InvalidInputError
from headwater.model.scans import SchemaLookup
from headwater.model.schema import Column, Schema

_ILLEGAL_IN_TOPIC = re.compile(r"[^A-Za-z0-9._-]")


@dataclass
class Trace:
    connector: Connector
    kafka: str
    lookup: SchemaLookup
    written: dict[str, Schema]
    """The fields that source connectors put into each topic, for those whose schema nobody has registered."""
    routes: list[Edge] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    """What the connector reads, also where no route is known. A pattern may stand for several assets."""
    outputs: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    """Why parts could not be traced, each as a clause about the connector."""

    def topic_uri(self, topic: str, cluster: str | None = None) -> str:
        if not topic or _ILLEGAL_IN_TOPIC.search(topic):
            raise InvalidInputError("its settings give a topic a name that Kafka does not allow")
        return f"{cluster or self.kafka}/{topic}"

    def transforms(self) -> Transforms:
        transforms = Transforms(self.connector.settings)
        self.gaps += (f"its transform {kind} is not known, so columns are not traced" for kind in transforms.unknown)
        return transforms

    def produce(self, records: Records) -> None:
        """Adds the route from the records' input to their topic."""
        uri = self.topic_uri(records.topic)
        self.routes.append(edge := records.edge_to(uri, self.lookup(self.kafka).get(uri)))
        before = self.written.get(uri, Schema(complete=True))
        names = ordered_union([(column.name for column in before.columns), (mapping.to for mapping in edge.columns)])
        complete = before.complete and bool(edge.columns) and not edge.untraced_columns
        self.written[uri] = Schema(complete=complete, columns=[Column(name=name) for name in names])

    def topics(self, name_filter: RegexFilter, cluster: str | None = None) -> Iterator[Records]:
        """The records of each topic that the catalog, the worker or another connector knows of."""
        cluster = cluster or self.kafka
        known = self.lookup(cluster)
        names = {uri.removeprefix(f"{cluster}/") for uri in (*known, *self.written) if uri.startswith(f"{cluster}/")}
        names |= set(self.connector.active_topics) if self.connector.direction == "sink" else set()
        for name in sorted(filter(name_filter, names | set(name_filter.names))):
            uri = self.topic_uri(name, cluster)
            schema = known.get(uri)
            yield Records.of(uri, name, schema if schema and schema.complete else self.written.get(uri, schema))

    def consume(self) -> list[Records]:
        """The records that a sink reads. Their topics become inputs, even if the rest cannot be traced."""
        settings = self.connector.settings
        names = [re.escape(name).replace("\\-", "-") for name in settings.get_list("topics")]
        found = list(self.topics(RegexFilter(names or [settings.require("topics.regex", "topics")])))
        if not found:
            self.gaps.append(f"no known topic matches its topics.regex; scan {self.kafka}")
        self.inputs += (records.input for records in found)
        return found

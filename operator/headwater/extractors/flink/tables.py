"""A Flink table or view, as CREATE TABLE defines it and ALTER TABLE changes it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from headwater.extractors.flink.tokens import Name, TokenReader
from headwater.extractors.sdk.nested_fields import ITEMS, VALUES, Field, Nested
from headwater.model.errors import InvalidInputError
from headwater.model.schema import Column


@dataclass
class FlinkTable:
    """A table or a view."""

    name: Name
    columns: dict[str, Field | str | None] = field(default_factory=dict)
    """Each is stored, computed by an expression, or the connector's metadata."""
    not_written: set[str] = field(default_factory=set)
    primary_key: list[str] = field(default_factory=list)
    watermark: str | None = None
    comment: str | None = None
    options: dict[str, str] = field(default_factory=dict, repr=False)
    """The connector's options, which hold secrets."""
    query: str | None = None
    """The query of a view."""

    @property
    def stored(self) -> list[Field]:
        return [column for column in self.columns.values() if isinstance(column, Field)]

    def require(self, option: str) -> str:
        value = self.options.get(option, "")
        if not value or "${" in value or "{{" in value:
            raise InvalidInputError(f"its {option} is missing, or is only filled in later")
        return value

    def is_like(self, other: "FlinkTable") -> bool:
        return (list(self.columns), self.options, self.query) == (list(other.columns), other.options, other.query)

    def inherit(self, other: "FlinkTable", clauses: str) -> None:
        """Copies what CREATE TABLE ... LIKE copies, given its INCLUDING, EXCLUDING and OVERWRITING clauses."""

        def keeps(feature: str) -> bool:
            is_named = f"INCLUDING {feature}" in clauses or f"OVERWRITING {feature}" in clauses
            return f"EXCLUDING {feature}" not in clauses and (is_named or "EXCLUDING ALL" not in clauses)

        is_kept = {Field: True, str: keeps("GENERATED"), type(None): keeps("METADATA")}
        kept = {name: column for name, column in other.columns.items() if is_kept[type(column)]}
        self.columns = kept | self.columns
        self.not_written |= other.not_written & kept.keys()
        self.options = (other.options if keeps("OPTIONS") else {}) | self.options
        self.watermark = self.watermark or (other.watermark if keeps("WATERMARKS") else None)
        self.primary_key = self.primary_key or (other.primary_key if keeps("CONSTRAINTS") else [])


def read_table(name: Name, reader: TokenReader) -> FlinkTable:
    """Reads CREATE TABLE from after the name, up to any LIKE or AS."""
    table = FlinkTable(name)
    for item in reader.bracketed():
        _read_item(table, item)
    while reader.tokens and not (reader.peek("LIKE") or reader.peek("AS")):
        if reader.accept("COMMENT"):
            table.comment = reader.next("the comment")
        elif reader.accept("WITH"):
            table.options = dict(map(read_option, reader.bracketed()))
        elif any(map(reader.accept, ("PARTITIONED", "DISTRIBUTED", "FRESHNESS", "REFRESH_MODE"))):
            reader.until("COMMENT", "WITH", "LIKE", "AS")
        else:
            raise InvalidInputError(f"CREATE TABLE is not understood from line {reader.line} on; is a ; missing?")
    return table


def altered(table: FlinkTable, reader: TokenReader) -> FlinkTable | None:
    """A copy with the change that follows the name in ALTER TABLE, or None if that is not understood."""
    table = replace(table, columns=dict(table.columns), not_written=set(table.not_written), options=dict(table.options))
    if reader.accept("SET"):
        table.options |= dict(map(read_option, reader.bracketed()))
    elif reader.accept("RESET"):
        for key in reader.bracketed():
            table.options.pop(key.next("an option"), None)
    elif reader.accept("RENAME"):
        old, _, new = reader.next("a column"), reader.next("TO"), reader.next("the new name")
        _rename_column(table, old, new)
    elif reader.accept("DROP", "PRIMARY", "KEY") or reader.accept("DROP", "CONSTRAINT"):
        table.primary_key = []
    elif reader.accept("DROP", "WATERMARK"):
        table.watermark = None
    elif reader.peek("SUSPEND") or reader.peek("RESUME") or reader.peek("REFRESH") or _is_about_layout(reader):
        pass
    elif reader.accept("DROP"):
        for item in reader.bracketed() or [reader]:
            table.columns.pop(item.next("a column"), None)
    elif reader.accept("ADD") or reader.accept("MODIFY"):
        for item in reader.bracketed() or [reader]:
            _put_item(table, item)
    else:
        return None
    return table


def _is_about_layout(reader: TokenReader) -> bool:
    layouts = (("PARTITION",), ("DISTRIBUTION",), ("IF", "EXISTS"), ("IF", "NOT", "EXISTS"))
    return any(reader.peek(verb, *words) for verb in ("ADD", "MODIFY", "DROP") for words in layouts)


def _rename_column(table: FlinkTable, old: str, new: str) -> None:
    if isinstance(stored := table.columns.get(old), Field):
        table.columns[old] = Field(stored.column.model_copy(update={"name": new}), stored.inside)
    table.columns = {new if name == old else name: column for name, column in table.columns.items()}
    table.not_written = {new if name == old else name for name in table.not_written}
    table.primary_key = [new if name == old else name for name in table.primary_key]


def _put_item(table: FlinkTable, item: TokenReader) -> None:
    """Adds or replaces a column, a key or a watermark. An INSERT fills the columns by their positions."""
    name = replace(item).next("a column")
    position = replace(item, tokens=item.tokens[1:])
    definition = replace(item, tokens=item.tokens[:1] + position.until("FIRST", "AFTER").tokens)
    table.not_written.discard(name)
    _read_item(table, definition)
    if position.tokens:
        names = [other for other in table.columns if other != name]
        after = position.next("a column") if position.accept("AFTER") else None
        if after is not None and after not in names:
            raise InvalidInputError(f"AFTER names {after}, which is no column of {table.name[-1]}")
        names.insert(0 if after is None else names.index(after) + 1, name)
        table.columns = {other: table.columns[other] for other in names}


def read_option(reader: TokenReader) -> tuple[str, str]:
    key = "".join(token.text for token in reader.until("=").tokens)
    return key, reader.tokens[1].text if len(reader.tokens) == 2 else reader.text[1:].strip()


def _read_item(table: FlinkTable, item: TokenReader) -> None:
    if item.peek("WATERMARK", "FOR"):
        table.watermark = " ".join(item.text.split())
        return
    if item.accept("CONSTRAINT"):
        item.name()
    if item.accept("PRIMARY", "KEY"):
        table.primary_key = [column.next("a column") for column in item.bracketed()]
        return
    name = item.next("a column")
    if item.accept("AS"):
        table.columns[name] = item.until("COMMENT").text
        table.not_written.add(name)
        return
    table.columns[name] = _field(name, item)
    if item.accept("METADATA"):
        table.columns[name] = None
        item.until("VIRTUAL")
        table.not_written |= {name} if item.tokens else set()
    item.until("PRIMARY")
    table.primary_key = [name] if item.tokens else table.primary_key


def _field(name: str, item: TokenReader) -> Field:
    written = item.until("NOT", "NULL", "METADATA", "CONSTRAINT", "PRIMARY", "COMMENT")
    is_required = item.accept("NOT", "NULL")
    rest = replace(item)
    rest.until("COMMENT")
    comment = rest.next("the comment") if rest.accept("COMMENT") else None
    if written.tokens[1:] and written.tokens[-1].token_type.name == "STRING":  # The comment of a ROW's field.
        comment, written.tokens = written.tokens[-1].text, written.tokens[:-1]
    type = " ".join(written.text.split()) or None
    column = Column(name=name, type=type, nullable=False if is_required else None, description=comment)
    return Field(column, list(_nested(written, "")))


def _nested(written: TokenReader, step: str) -> Iterator[Nested]:
    inner = replace(written, tokens=written.tokens[2:-1]).items()
    if written.peek("ROW"):
        yield Nested(lambda: (_field(item.next("a field"), item) for item in map(replace, inner)), step=step)
    elif inner and written.peek("ARRAY", "<"):
        yield from _nested(inner[0], step + ITEMS)
    elif inner and written.peek("MAP", "<"):
        yield from _nested(inner[-1], step + VALUES)

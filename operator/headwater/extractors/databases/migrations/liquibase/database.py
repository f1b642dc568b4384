"""How Liquibase writes names, types and values for PostgreSQL, MySQL and MariaDB."""

import re
from dataclasses import dataclass

from headwater.extractors.databases.migrations.dialect import MigrationDialect
from headwater.extractors.databases.migrations.liquibase.settings import names_in
from headwater.extractors.databases.migrations.liquibase.tree import Node
from headwater.extractors.databases.migrations.script import quoted

# A name in capitals is folded to lower case, unless it is one of these.
_RESERVED = re.compile(
    "ALL|ANALY[SZ]E|AND|ANY|ARRAY|AS|ASC|A?SYMMETRIC|AUTHORIZATION|BINARY|BOTH|CASE|CAST|CHECK|COLLATE|COLLATION|COLUMN|"
    "CONCURRENTLY|CONSTRAINT|CREATE|CROSS|CURRENT_(?:CATALOG|DATE|ROLE|SCHEMA|TIME|TIMESTAMP|USER)|DEFAULT|DEFERRABLE|"
    "DESC|DISTINCT|DO|ELSE|END|EXCEPT|FALSE|FETCH|FOR|FOREIGN|FREEZE|FROM|FULL|GRANT|GROUP|HAVING|I?LIKE|IN|INITIALLY|"
    "INNER|INTERSECT|INTO|IS|ISNULL|JOIN|LATERAL|LEADING|LEFT|LIMIT|LOCALTIME|LOCALTIMESTAMP|NATURAL|NOT|NOTNULL|NULL|"
    "OFFSET|ON|ONLY|OR|ORDER|OUTER|OVERLAPS|PLACING|PRIMARY|REFERENCES|RETURNING|RIGHT|SELECT|SESSION_USER|SIMILAR|SOME|"
    "TABLE|TABLESAMPLE|THEN|TO|TRAILING|TRUE|UNION|UNIQUE|USER|USING|VARIADIC|VERBOSE|WHEN|WHERE|WINDOW|WITH",
    re.IGNORECASE,
)

# Liquibase's names, with the type in PostgreSQL and in MySQL. {size} is what stood in brackets, and {more} the words
# after the name. Any other name is the server's own.
_TYPES = {
    "bigint int8 integer8 bigserial serial8 long biginteger": ("BIGINT{more}", "BIGINT{more}"),
    "int integer int4 serial serial4": ("INTEGER", "INT{more}"),
    "mediumint": ("MEDIUMINT", "MEDIUMINT{more}"),
    "smallint int2 smallserial": ("SMALLINT", "SMALLINT{more}"),
    "tinyint": ("SMALLINT", "TINYINT{size}{more}"),
    "decimal bigdecimal": ("DECIMAL{size}{more}", "DECIMAL{size}{more}"),
    "number numeric": ("numeric{size}", "numeric{size}"),
    "currency money smallmoney": ("DECIMAL", "DECIMAL"),
    "float": ("FLOAT{size}{more}", "FLOAT{size}{more}"),
    "real": ("REAL", "REAL"),
    "double": ("DOUBLE PRECISION", "DOUBLE{size}{more}"),
    "boolean bool": ("BOOLEAN{more}", "TINYINT"),
    "bit": ("BIT{size}", "BIT{size}"),
    "char character bpchar": ("CHAR{size}{more}", "CHAR{size}{more}"),
    "nchar nchar2": ("NCHAR{size}{more}", "NCHAR{size}{more}"),
    "varchar varchar2 character_varying string": ("VARCHAR{size}{more}", "VARCHAR{size}{more}"),
    "nvarchar nvarchar2 national_character_varying": ("VARCHAR{size}", "NVARCHAR{size}{more}"),
    "clob longtext longvarchar longnvarchar ntext long_varchar long_nvarchar": ("TEXT", "LONGTEXT"),
    "nclob": ("TEXT", "LONGTEXT CHARACTER SET utf8"),
    "text tinytext mediumtext": ("TEXT", "{name}"),
    "blob": ("OID", "BLOB"),
    "tinyblob mediumblob": ("BYTEA", "{name}"),
    "binary varbinary": ("BYTEA", "{name}{size}"),
    "longblob longvarbinary image long_binary long_varbinary": ("BYTEA", "LONGBLOB"),
    "date": ("date", "date"),
    "time timetz": ("time{size} {zone} TIME ZONE", "time"),
    "datetime datetime2 smalldatetime": ("TIMESTAMP{size} {zone} TIME ZONE", "datetime{size}"),
    "timestamp timestamptz timestamp_with_timezone": ("TIMESTAMP{size} {zone} TIME ZONE", "timestamp{size}{more}"),
    "uuid uniqueidentifier": ("UUID", "char(36)"),
    "xml xmltype sqlxml": ("XML", "LONGTEXT"),
}
_TEMPLATES = {name: templates for names, templates in _TYPES.items() for name in names.split()}
_IN_MARIADB = {"TINYINT": "TINYINT(1)", "time": "time{size}", "char(36)": "UUID"}
_ONLY_IN_JAVA = ("long", "biginteger", "bigdecimal", "string", "sqlxml", "timestamp_with_timezone")
_TYPE = re.compile(
    r"(?P<java>java\.(?:sql\.types|sql|lang|math|util)\.)?"
    r"(?P<name>(?:(?:national )?character|bit) varying|long (?:n?varchar|(?:var)?binary)|\w+)"
    r"(?P<before>(?:\s[^(]*?)??)\s*(?P<size>\([^()]*\))?(?P<after>\s.*)?",
    re.IGNORECASE | re.DOTALL,
)
_NUMBER_TYPE = re.compile(
    r"(?:(?:BIG|SMALL|MEDIUM)?INT|INTEGER|TINYINT(?=.)|DECIMAL|numeric|FLOAT|REAL|DOUBLE)(?![\w\[])"
)
_NUMBER = re.compile(r"[-+]?\d+(?:\.\d+)?")
_DATE = re.compile(r"(\d{4}-\d\d-\d\d)?[T ]?(\d\d:\d\d:\d\d[\d.]*)?")
_KINDS_OF_VALUE = ("", "Boolean", "Numeric", "Date", "Computed", "SequenceNext", "SequenceCurrent")


@dataclass(frozen=True)
class Database:
    dialect: MigrationDialect
    default_schema: str
    quoting: str

    @property
    def is_postgres(self) -> bool:
        return self.dialect.engine == "postgres"

    def stored(self, name: str) -> str:
        """The name as the server will have it."""
        is_mixed = self.quoting == "LEGACY" and re.search("[a-z]", name) and re.search("[A-Z]", name)
        is_odd = not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or _RESERVED.fullmatch(name)
        is_quoted = is_mixed or is_odd or self.quoting == "QUOTE_ALL_OBJECTS"
        return name.lower() if self.is_postgres and not is_quoted else name

    def name(self, name: str) -> str:
        return self.dialect.quote(self.stored(name))

    def names(self, listed: str) -> str:
        parts = (re.split(r"(?i)(\s+(?:ASC|DESC))$", name) for name in names_in(listed))
        return ", ".join("".join([self.name(name), *order]) for name, *order in parts)

    def schema(self, node: Node, attribute: str) -> str:
        """That of the object which the attribute names. In MySQL it is a database, which has two names."""
        prefix = attribute.removesuffix("Name") if re.match("base|referenced|existing|newTable", attribute) else ""
        schema, catalog = (
            node.get(f"{prefix}{kind}Name" if prefix else f"{kind.lower()}Name") for kind in ("Schema", "Catalog")
        )
        return (schema or self.default_schema) if self.is_postgres else (catalog or schema)

    def qualified(self, schema: str, name: str) -> str:
        return ".".join(map(self.name, filter(None, (schema, name))))

    def table(self, node: Node, attribute: str = "tableName") -> str:
        return self.qualified(self.schema(node, attribute), node.require(attribute))

    def text(self, text: str) -> str:
        return quoted(text.replace("\\", "\\\\") if self.dialect.engine in ("mysql", "mariadb") else text)

    def type(self, written: str) -> str:
        found = _TYPE.fullmatch(written)
        name = found["name"].lower().replace(" ", "_") if found else ""
        if not found or name not in _TEMPLATES or (name in _ONLY_IN_JAVA and not found["java"]):
            return written
        if found["java"] and name == "date" and "util" in found["java"]:
            name = "datetime"
        size = re.sub(r"(?i)\s*(?:BYTE|CHAR)\b", "", found["size"] or "")
        if size == "(2147483647)" or (name == "double" and "," not in size):
            size = ""
        more = (found["before"] + (found["after"] or "")).removesuffix(" identity")
        zone = "WITH" if re.search(r"tz|with[ _]time ?zone", written, re.IGNORECASE) else "WITHOUT"
        template = _TEMPLATES[name][not self.is_postgres]
        if self.dialect.engine == "mariadb":
            template = _IN_MARIADB.get(template, template)
        return template.format(name=name.upper(), size=size, more=more, zone=zone)

    def value(self, node: Node, prefix: str, column_type: str = "") -> str | None:
        """The SQL for whichever of `value`, `valueNumeric` and so on the node has."""
        given = [(kind, child.text or "") for kind in _KINDS_OF_VALUE if (child := node.child(prefix + kind))]
        if not given:
            return None
        kind, text = given[0]
        if not kind:
            return self._literal(text, column_type)
        text = node.get(prefix + kind)
        if kind.startswith("Sequence"):
            sequence = self.qualified(self.default_schema, text)
            return f"{'nextval' if kind == 'SequenceNext' else 'currval'}({quoted(sequence)})"
        if kind == "Boolean":
            return self._boolean(text) or (self._boolean("false") if prefix == "value" else text)
        if kind == "Date" and text and _DATE.fullmatch(text):
            return quoted(text.replace("T", " "))
        if kind == "Numeric" and _NUMBER.fullmatch(text):
            number = re.sub(r"\.0+$", "", text)
            return self._literal(number, column_type) if column_type else number
        return self.function(text) if text and (kind == "Computed" or text.lower() != "null") else None

    def function(self, text: str) -> str:
        if not re.match(r"current_timestamp|current_datetime|now\(\)$", text, re.IGNORECASE):
            return text
        if self.is_postgres:
            return "NOW()"
        precision = re.search(r"\(\d+\)", text)
        return text if "on update" in text.lower() else f"NOW{precision[0] if precision else '()'}"

    def _literal(self, text: str, column_type: str) -> str:
        """Text is quoted or not as the column's type asks."""
        if text.lower() == "null":
            return "NULL"
        if _NUMBER_TYPE.match(column_type) and column_type != "TINYINT(1)":
            return re.sub(r"\.0+$", "", text)
        if column_type.startswith(("BOOLEAN", "TINYINT", "BIT")):
            return self._boolean(text.replace("'", "")) or text
        if column_type.lower().startswith(("timestamp", "datetime")) and re.fullmatch(r"(?i)now\(\)|current_\w+", text):
            return text
        if column_type.endswith("TEXT") and text.startswith("'"):
            return text
        return text if column_type in ("UUID", "char(36)") and "(" in text else self.text(text)

    def _boolean(self, text: str) -> str | None:
        truth = {"true": 1, "t": 1, "1": 1, "false": 0, "f": 0, "0": 0}.get(text.lower())
        return None if truth is None else ("FALSE", "TRUE")[truth] if self.is_postgres else str(truth)

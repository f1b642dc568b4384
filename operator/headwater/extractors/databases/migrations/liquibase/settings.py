"""What a run of Liquibase is told: liquibase.properties, and the filters that choose changesets."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from headwater.extractors.databases.migrations.liquibase.tree import Node
from headwater.extractors.databases.migrations.script import script_text

FILE = "liquibase.properties"

_ENTRY = re.compile(r"^[ \t]*+(?![#!])((?:\\.|[^\s=:\\])+)[ \t]*[=:]?[ \t]*((?:\\\n|\\.|[^\n\\])*)", re.MULTILINE)
_ESCAPE = re.compile(r"\\(?:\n[ \t]*|u([0-9a-fA-F]{4})|(.))")
_PREFIX = re.compile(r"^(?:spring\.)?liquibase\.(?:command\.)?(?:update\.)?", re.IGNORECASE)
_PARAMETER = re.compile(r"parameters?\.(.*)")
_SYNONYMS = {
    "changelog": "changelogfile",
    "contexts": "contextfilter",
    "labels": "labelfilter",
    "defaultschema": "defaultschemaname",
}
_READ = {*_SYNONYMS.values(), "url", "databasechangelogtablename", "searchpath", "classpath"}
# These change the SQL that Liquibase sends, so only their defaults are accepted. The rest are about how it connects,
# logs and compares.
_DEFAULTS = {
    "convertdatatypes": "true",
    "preserveschemacase": "false",
    "alwaysdropinsteadofreplace": "false",
    "alwaysoverridestoredlogicschema": "false",
    "supportpropertyescaping": "false",
    "missingpropertymode": "preserve",
    "useprocedureschema": "true",
    "shouldrun": "true",
    "databaseclass": "",
    "propertyproviderclass": "",
    "currentdatetimefunction": "",
}
_DBMS = {"postgres": "postgresql"}
_TOKEN = re.compile(r"[(),!@]|[^\s(),!@]+")


@dataclass(frozen=True)
class Settings:
    values: Node
    """By their names in lower case, without dashes."""
    parameters: dict[str, str]
    dbms: str
    """Liquibase's name for the engine."""

    @property
    def default_schema(self) -> str:
        from_url = re.search(r"[?&]currentSchema=(\w+)", getattr(self.values.child("url"), "text", ""))
        return self.values.get("defaultschemaname") or (from_url[1] if from_url else "")

    def is_for_engine(self, node: Node, attribute: str = "dbms") -> bool:
        listed = set(names_in(node.get(attribute).lower()))
        wanted = {name for name in listed if not name.startswith("!")}
        is_excluded = bool({"none", f"!{self.dbms}"} & listed)
        return "all" in listed or (not is_excluded and (not wanted or self.dbms in wanted))

    def is_in_context(self, node: Node) -> bool:
        expression, given = node.get("contextFilter", "context"), names_in(self.values.get("contextfilter"))
        return _matches(expression, given, node) if expression else not any(name[0] == "@" for name in given)

    def has_labels(self, labels: Collection[str]) -> bool:
        expression = self.values.get("labelfilter")
        return not expression or _matches(expression, labels, self.values.all("labelfilter")[0])

    def chooses(self, node: Node) -> bool:
        """For a property or a modifySql, which has all three filters itself."""
        is_filtered = node.get("contextFilter", "context")
        answers = self.is_for_engine(node), self.has_labels(names_in(node.get("labels")))
        return all(answers) and (not is_filtered or self.is_in_context(node))


def read_settings(
    name: str | None, files: Mapping[str, bytes], placeholders: Mapping[str, str], engine: str
) -> Settings:
    """A placeholder whose name starts with `liquibase.` is a setting, and wins over the file."""
    given = [Node(key, f"the placeholder {key}", 0, value) for key, value in placeholders.items() if _PREFIX.match(key)]
    values, parameters = Node("", name or "", 0), {key.lower(): value for key, value in placeholders.items()}
    for entry in [*given, *(read_properties(name, files[name]) if name else ())]:
        key, value = _key(entry.name), entry.text or ""
        if parameter := _PARAMETER.fullmatch(_PREFIX.sub("", entry.name)):
            parameters.setdefault(parameter[1].lower(), value)
            continue
        if key in _DEFAULTS and value.strip().lower() != _DEFAULTS[key]:
            raise entry.unsupported(f"the setting {entry.name}")
        if key in _READ:
            values.children.append(Node(key, entry.file, entry.line, value))
        elif key not in _DEFAULTS and not entry.line:
            raise entry.error("is not a setting of Liquibase that Headwater reads; check its spelling")
    return Settings(values, parameters, _DBMS.get(engine, engine))


def names_one_of(content: bytes, files: Collection[str]) -> bool:
    """Whether these settings start from one of the files."""
    entries = (each for each in read_properties(FILE, content) if _key(each.name) == "changelogfile")
    return any(may_name(each.text or "", file) for each in entries for file in files)


def may_name(written: str, file: str) -> bool:
    """A path may start from any folder of the search path."""
    path = re.sub(r"^(?:classpath:|\.?/)*", "", written.strip())
    return f"/{path}".endswith(f"/{file}") or file.endswith(f"/{path}")


def read_properties(name: str, content: bytes) -> list[Node]:
    """A Java properties file. Of two entries with one key, the last counts."""
    text, entries, line, position = script_text(name, content), {}, 1, 0
    for found in _ENTRY.finditer(text):
        line, position = line + text.count("\n", position, found.start()), found.start()
        key, value = (_ESCAPE.sub(_unescaped, part) for part in found.groups())
        entries[key] = Node(key, name, line, value)
    return list(entries.values())


def names_in(listed: str) -> list[str]:
    return [name.strip() for name in listed.split(",") if name.strip()]


def _key(name: str) -> str:
    key = _PREFIX.sub("", name).lower().replace("-", "")
    return _SYNONYMS.get(key, key)


def _unescaped(found: re.Match[str]) -> str:
    return chr(int(found[1], 16)) if found[1] else {"n": "\n", "t": "\t"}.get(found[2], found[2] or "")


def _matches(expression: str, names: Collection[str], node: Node) -> bool:
    """With no names, every word holds, even after a "not", unless it has an @."""
    known = {name.lower().lstrip("@ ") for name in names}
    tokens = ["", *reversed(_TOKEN.findall(expression.lower()))]

    def takes(*words: str) -> bool:
        return tokens[-1] in words and bool(tokens.pop())

    def either() -> bool:
        answers = [both()]
        while takes(",", "or"):
            answers += [both()] if tokens[-1] else []
        return any(answers)

    def both() -> bool:
        answers = [one()]
        while takes("and"):
            answers.append(one())
        return all(answers)

    def one() -> bool:
        marks = set()
        while tokens[-1] in ("!", "not", "@"):
            marks.add(tokens.pop())
        if takes("("):
            holds = either()
            if not takes(")"):
                raise ValueError
        else:
            words = []
            while tokens[-1] not in ("", "(", ")", ",", "and", "or"):
                words.append(tokens.pop())
            if not words:
                raise ValueError
            holds = " ".join(words) in known
        return (not known and "@" not in marks) or holds != bool(marks - {"@"})

    try:
        holds = either()
        if tokens[-1]:
            raise ValueError
    except (ValueError, RecursionError):
        raise node.error(f"cannot read the filter {expression}") from None
    return holds

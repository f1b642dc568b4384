"""What migration tools do to a file before they send it: keep its up part, and fill in its placeholders."""

import re
from collections.abc import Mapping
from dataclasses import replace

from headwater.extractors.databases.migrations.script import Span, Step

DATABASE = "${flyway:database}"
USER = "${flyway:user}"
"""These two stay in a plan, which does not know where it will run."""

_PLACEHOLDER = re.compile(r"\$\{(?P<name>[\w.:-]+)\}")
_VARIABLE = re.compile(
    r"\$\{(?P<name>\w+)(?::?-(?P<default>[^}]*)|:?\?[^}]*)?\}|(?<!\$)\$(?P<bare>[A-Za-z_]\w*+)(?!\$)"
)
_ENVSUB = re.compile(
    r"^--\s*\+goose\s+ENVSUB\s+ON\b.*?(?:^--\s*\+goose\s+ENVSUB\s+OFF|\Z)", re.IGNORECASE | re.MULTILINE | re.DOTALL
)
_TEMPLATE_VALUE = re.compile(
    r"""\{\{-?\s*(?:index\s+[.\w]+\s+"(?P<key>\w+)"|\.?(?!(?:end|else)\b)(?P<name>[A-Za-z_][\w.]*))\s*-?\}\}"""
)


def _mark(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"^[ \t]*(?:--|#(?: ---)?)[ \t]*(?:{'|'.join(patterns)})", re.IGNORECASE | re.MULTILINE)


# goose and sql-migrate, dbmate, Play, then the down marks of tern and MyBatis.
_DIRECTION = _mark(
    r"(?P<up>\+(?:goose|migrate)[ \t]+up\b|migrate:up\b|!Ups\b).*",
    r"(?:\+(?:goose|migrate)[ \t]+down\b|migrate:down\b|!Downs\b|-- create above / drop below|//@UNDO\b).*",
)
# node-pg-migrate's could be anybody's prose, so they count only as a pair.
_PROSE_DIRECTION = _mark(r"(?P<up>up migration)[ \t]*$", r"down migration[ \t]*$")
_NO_TRANSACTION = _mark(
    r"\+goose[ \t]+NO TRANSACTION",
    r"\+migrate[ \t]+up[ \t]+notransaction",
    r"migrate:up\b.*\btransaction:false",
    r"no-transaction",
    r"atlas:txmode none",
    r"morph:nontransactional",
)
_STATEMENT_END = _mark(r"\+(?:goose|migrate)[ \t]+StatementEnd.*")
_DRIZZLE_BREAK = re.compile(r"--> statement-breakpoint[ \t]*$", re.MULTILINE)


def up_part(step: Step) -> Step:
    """Follows the comments by which tools mark a direction, end a statement, or ask for no transaction."""
    if _NO_TRANSACTION.search(step.sql):
        step = replace(step, transaction=False)
    marks = list(_DIRECTION.finditer(step.sql))
    if not marks and any(mark["up"] for mark in _PROSE_DIRECTION.finditer(step.sql)):
        marks = list(_PROSE_DIRECTION.finditer(step.sql))
    ends = [*(mark.start() for mark in marks), len(step.sql)][1:]
    unwanted = ((mark.start(), mark.end() if mark["up"] else end) for mark, end in zip(marks, ends, strict=True))
    step = step.blanked(unwanted)
    # A tool sends each part by itself, so a part need not end in a semicolon.
    breaks = [mark.span() for mark in marks[1:] if mark["up"]]
    breaks += [mark.span() for pattern in (_STATEMENT_END, _DRIZZLE_BREAK) for mark in pattern.finditer(step.sql)]
    return step.edited((span, ";") for span in breaks)


def fill_flyway(step: Step, given: Mapping[str, str]) -> tuple[Step, list[str]]:
    """Fills in Flyway's placeholders. Also returns a warning for each that stays in a string."""
    values = {
        "flyway:defaultschema": step.dialect.platform.default_schema or DATABASE,
        "flyway:database": DATABASE,
        "flyway:user": USER,
        "flyway:table": "flyway_schema_history",
        "flyway:filename": step.file.rpartition("/")[2],
        "flyway:environment": "default",
        "flyway:workingdirectory": ".",
        # The time of the run would make each run look like a change.
        "flyway:timestamp": "2000-01-01 00:00:00",
        **{name.lower(): value for name, value in given.items()},
    }
    matches = _PLACEHOLDER.finditer(step.sql)
    return _fill(step, {match.span(): (match["name"], values.get(match["name"].lower())) for match in matches})


def fill_variables(step: Step, given: Mapping[str, str]) -> tuple[Step, list[str]]:
    """Fills in the variables that have a value, since ${name} may be anything; under goose's ENVSUB, all of them."""
    found: dict[Span, tuple[str, str | None]] = {
        match.span(): (match["name"], given[match["name"]])
        for match in _PLACEHOLDER.finditer(step.sql)
        if match["name"] in given
    }
    found |= {span: ("", value) for span, value in step.dialect.client_variables(step, given)}
    for part in _ENVSUB.finditer(step.sql):
        for match in _VARIABLE.finditer(step.sql, *part.span()):
            name = match["name"] or match["bare"]
            found[match.span()] = name, given.get(name, match["default"])
    return _fill(step, found)


def fill_template(step: Step, given: Mapping[str, str]) -> Step:
    """Fills in {{ .Name }}, {{ name }} and {{ index .Options "Name" }}.

    In a string they need no value, since strings often hold the application's own templates.
    """
    if "{{" not in step.sql and "{%" not in step.sql:
        return step
    edits = []
    for match in _TEMPLATE_VALUE.finditer(step.sql):
        if (name := match["key"] or match["name"]) in given:
            edits.append((match.span(), given[name]))
        elif step.kind_at(match.start()) in ("code", "name"):
            raise step.error(f"needs a value for {match[0]}; set the placeholder {name}", match.start())
    step = step.edited(edits)
    if logic := next(step.find(r"\{[{%]"), None):
        advice = "render it first, or run the service's own image as a container"
        raise step.error(f"is a template with more than plain values; {advice}", logic.start())
    return step


def _fill(step: Step, found: Mapping[Span, tuple[str, str | None]]) -> tuple[Step, list[str]]:
    warnings = {}
    for (start, _), (name, value) in found.items():
        if value is not None or step.kind_at(start) in ("comment", "rows"):
            continue
        if step.kind_at(start) != "string":
            raise step.error(f"needs a value for ${{{name}}}; set the placeholder {name}", start)
        warnings[name] = f"{step.file}: ${{{name}}} has no value and stays as written; set the placeholder {name}"
    edits = ((span, value) for span, (_, value) in found.items() if value is not None)
    return step.edited(edits), list(warnings.values())

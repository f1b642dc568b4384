"""What migration tools do to a file before they send it: fill in its placeholders."""

import re
from collections.abc import Mapping

from headwater.extractors.databases.migrations.script import Span, Step

DATABASE = "${flyway:database}"
USER = "${flyway:user}"
"""These two stay in a plan, which does not know where it will run."""

_VARIABLE = re.compile(
    r"\$\{(?P<name>\w+)(?::?-(?P<default>[^}]*)|:?\?[^}]*)?\}|(?<!\$)\$(?P<bare>[A-Za-z_]\w*+)(?!\$)"
)
_ENVSUB = re.compile(
    r"^--\s*\+goose\s+ENVSUB\s+ON\b.*?(?:^--\s*\+goose\s+ENVSUB\s+OFF|\Z)", re.IGNORECASE | re.MULTILINE | re.DOTALL
)
_TEMPLATE_VALUE = re.compile(
    r"""\{\{-?\s*(?:index\s+[.\w]+\s+"(?P<key>\w+)"|\.?(?!(?:end|else)\b)(?P<name>[A-Za-z_][\w.]*))\s*-?\}\}"""
)


def placeholder_pattern(prefix: str, suffix: str) -> re.Pattern[str]:
    return re.compile(rf"{re.escape(prefix)}(?P<name>[\w.:-]+?){re.escape(suffix)}")


def fill_placeholders(step: Step, values: Mapping[str, str], prefix: str, suffix: str) -> tuple[Step, list[str]]:
    """Each needs a value, under its name in lower case. Also returns a warning for each that stays in a string."""
    matches = placeholder_pattern(prefix, suffix).finditer(step.sql)
    return _fill(step, {match.span(): (match["name"], values.get(match["name"].lower())) for match in matches})


def fill_variables(step: Step, given: Mapping[str, str]) -> tuple[Step, list[str]]:
    """Fills in the variables that have a value, since ${name} may be anything; under goose's ENVSUB, all of them."""
    found: dict[Span, tuple[str, str | None]] = {
        match.span(): (match["name"], given[match["name"]])
        for match in placeholder_pattern("${", "}").finditer(step.sql)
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

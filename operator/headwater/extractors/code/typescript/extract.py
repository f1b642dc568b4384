"""Finds the events that a TypeScript project emits. A script asks the compiler, and its answer becomes emissions."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from headwater.extractors.code.events import Emission, NameKey, declare_events
from headwater.extractors.code.project import find_project, is_excluded, path_in_project, project_files, project_uri
from headwater.extractors.code.typescript.compiler import run_script
from headwater.extractors.code.typescript.spec import TypeScriptOptions
from headwater.extractors.code.values import ANYTHING, Member, Shape, Value
from headwater.extractors.sdk.plan import Context, Extraction, Plan
from headwater.model.errors import InvalidInputError

_SUFFIXES = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs")
_BUILT = ("dist", "coverage", "*.min.js")


def prepare(options: TypeScriptOptions) -> Plan:
    root, repository = find_project(options.project_root, options.repository)
    key = NameKey(options.event_name_key) if options.event_name_key else None
    uri = project_uri("typescript", root, repository)

    def run(_: Context) -> Extraction:
        emissions, warnings = _find_emissions(root, options, key)
        return declare_events(uri, emissions, repository, [*repository.notes, *warnings])

    return Plan(f"{uri}?{options.library or options.emitter_function}", run)


def _find_emissions(root: Path, options: TypeScriptOptions, key: NameKey | None) -> tuple[list[Emission], list[str]]:
    """The emissions, and warnings for the user."""
    emitter_file = options.emitter_file_path
    paths = [path for path in project_files(root, _SUFFIXES) if not is_excluded(path, _BUILT)]
    if not paths:
        raise InvalidInputError(f"No TypeScript or JavaScript file is in {root}.")
    request = {
        "root": str(root),
        "files": [str(root / path) for path in paths],
        "excluded": [str(root / path) for path in paths if is_excluded(path, options.exclude)],
        "library": options.library,
        "emitterFile": emitter_file and str(root / path_in_project(root, emitter_file)),
        "emitterFunction": options.emitter_function,
        "payloadParameter": options.emitter_payload_parameter,
        "nameParameter": options.emitter_name_parameter,
        "nameKey": key.steps if key else [],
    }
    answer = run_script(request)
    return [emission for call in answer["calls"] for emission in _emissions(call, key)], answer["warnings"]


def _emissions(call: dict[str, Any], key: NameKey | None) -> Iterator[Emission]:
    payload = _value(call["payload"])
    events = list(key.events_in(payload)) if key else [(_value(call["name"]), event) for event in payload]
    for name, event in events or [(ANYTHING, ANYTHING[0])]:
        yield Emission(Path(call["file"]), call["line"], name, event, call.get("reason", Emission.reason))


def _value(shapes: list[dict[str, Any]]) -> Value:
    return tuple(
        Shape(
            shape["type"],
            shape.get("text"),
            {name: Member(_value(value), required) for name, value, required in shape["members"]}
            if "members" in shape
            else None,
            shape.get("isOpen", False),
            tuple(map(_value, shape["items"])) if "items" in shape else None,
            shape.get("isOrdered", False),
            shape.get("isCut", False),
        )
        for shape in shapes
    )

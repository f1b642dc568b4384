"""Finds the events that a TypeScript project emits. A script asks the compiler, and its answer becomes emissions."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import platformdirs

from headwater.extractors.code.events import Emission, NameKey, declare_events, refuse_unread
from headwater.extractors.code.project import (
    FileFilter,
    find_project,
    is_excluded,
    left_out_by,
    path_in_project,
    project_files,
    project_uri,
)
from headwater.extractors.code.typescript.spec import TypeScriptOptions
from headwater.extractors.code.values import ANYTHING, Member, Shape, Value
from headwater.extractors.sdk.inputs import Inputs, detail_in
from headwater.extractors.sdk.plan import Context, Extraction, Plan
from headwater.model.errors import InvalidInputError, UnavailableError
from headwater.model.redaction import redact

SCRIPT = Path(__file__).with_name("script") / "run.cjs"
MAJOR_VERSION = 6
"""The compiler's major version. Version 7 has another API."""

_PACKAGE = f"typescript@{MAJOR_VERSION}"
_VARIABLE = "HEADWATER_TYPESCRIPT"
_SUFFIXES = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs")
_BUILT = ("dist", "coverage", "*.min.js")


def prepare(options: TypeScriptOptions) -> Plan:
    root, repository = find_project(options.project_root, options.repository)
    key = NameKey(options.event_name_key) if options.event_name_key else None
    uri = project_uri("typescript", root, repository)
    is_left_out = left_out_by(options.exclude, include_tests=options.include_tests)

    def run(context: Context) -> Extraction:
        emissions, warnings = _find_emissions(root, options, key, is_left_out)
        found = declare_events(uri, emissions, repository, [*repository.notes, *warnings], context)
        broken = {warning.partition(":")[0] for warning in warnings}  # Each is a syntax error, after FILE:LINE.
        refuse_unread(context.earlier(), found, root, repository, broken, is_left_out)
        return found

    emitter = root / path_in_project(root, options.emitter_file_path) if options.emitter_file_path else root
    detail = detail_in(emitter, options.emitter_function) if options.emitter_function else ""
    inputs = Inputs([emitter], (), repository, detail, names_assets=True)
    return Plan(f"{uri}?{options.library or options.emitter_function}", run, inputs=inputs)


def _find_emissions(
    root: Path, options: TypeScriptOptions, key: NameKey | None, is_left_out: FileFilter
) -> tuple[list[Emission], list[str]]:
    """The emissions, and warnings for the user."""
    emitter_file = options.emitter_file_path
    paths = [path for path in project_files(root, _SUFFIXES) if not is_excluded(path, _BUILT)]
    if not paths:
        raise InvalidInputError(f"No TypeScript or JavaScript file is in {root}.")
    request = {
        "root": str(root),
        "files": [str(root / path) for path in paths],
        "excluded": [str(root / path) for path in paths if is_left_out(path)],
        "library": options.library,
        "emitterFile": emitter_file and str(root / path_in_project(root, emitter_file)),
        "emitterFunction": options.emitter_function,
        "payloadParameter": options.emitter_payload_parameter,
        "nameParameter": options.emitter_name_parameter,
        "nameKey": key.steps if key else [],
    }
    answer = _run_script(request, options.environment())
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


def _run_script(request: dict[str, Any], environment: dict[str, str]) -> Any:
    """Runs the script in Node.js, and installs the compiler for it on first use."""
    if not (node := shutil.which("node")):
        cause = "This needs Node.js 20 or newer, with npm, which is not installed"
        raise UnavailableError(f"{cause}; see https://nodejs.org.")
    done = subprocess.run(
        [node, "--max-old-space-size=8192", SCRIPT],
        input=json.dumps(request),
        env=environment | {"NODE_PATH": str(_node_modules())},
        capture_output=True,
        encoding="utf-8",
    )
    if done.returncode:
        cause = next((line for line in done.stderr.splitlines() if "Error" in line), f"exit code {done.returncode}")
        raise UnavailableError(f"The TypeScript compiler failed: {cause.strip()}")
    answer = json.loads(done.stdout)
    if "error" in answer:
        raise InvalidInputError(answer["error"])
    return answer


def _node_modules() -> Path:
    """The folder with our own compiler. The project's may be of any version, so it is not used."""
    cached = platformdirs.user_cache_path("headwater") / f"typescript-{MAJOR_VERSION}"
    folder = Path(os.environ.get(_VARIABLE) or cached)
    package = folder / "node_modules/typescript/package.json"
    if not package.exists() and _VARIABLE not in os.environ:
        _install(folder)
    if not package.exists() or not json.loads(package.read_bytes())["version"].startswith(f"{MAJOR_VERSION}."):
        raise UnavailableError(f"{folder} lacks the compiler; run: npm install --prefix {folder} {_PACKAGE}")
    return folder.resolve() / "node_modules"


def _install(folder: Path) -> None:
    advice = f"run `npm install --prefix DIR {_PACKAGE}`, and set {_VARIABLE}=DIR"
    if not (npm := shutil.which("npm")):
        raise UnavailableError(f"The TypeScript compiler is missing, and so is npm; {advice}.")
    print(f"Installing TypeScript {MAJOR_VERSION} into {folder}", file=sys.stderr)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:  # So that no other run finds half of it.
        flags = ("--ignore-scripts", "--no-audit", "--no-fund", f"--prefix={scratch}/new")
        done = subprocess.run([npm, "install", *flags, _PACKAGE], capture_output=True, text=True, cwd=scratch)
        if done.returncode:
            cause = redact(" ".join(done.stderr.split()))[:200]
            raise UnavailableError(f"npm cannot install the compiler ({cause}); {advice}.")
        with contextlib.suppress(OSError):
            Path(scratch, "new").rename(folder)

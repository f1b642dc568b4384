"""Finds Node and the compiler, and runs the script that asks it.

Turns the script's answer into emissions.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

from headwater.extractors.code.events import (
    ANYTHING,
    Emission,
    Member,
    NameKey,
    Shape,
    Value,
    declare_events,
    find_project,
    is_excluded,
    path_in_project,
    project_files,
    project_uri,
)
from headwater.extractors.code.typescript.spec import TypeScriptOptions
from headwater.extractors.sdk.plan import Context, Extraction, Plan
from headwater.model.errors import InvalidInputError, UnavailableError
from headwater.model.redaction import redact

MAJOR_VERSION = 6
"""Version 7 has another API."""

_VARIABLE = "HEADWATER_TYPESCRIPT"

_SUFFIXES = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs")
_BUILT = ("dist", "coverage", "*.min.js")


SCRIPT = Path(__file__).with_name("script") / "run.cjs"


def prepare(options: TypeScriptOptions) -> Plan:
    root, repository = find_project(options.project_root, options.repository)
    file = str(path_in_project(root, options.emitter_file_path)) if options.emitter_file_path else None
    emitter = Emitter(
        options.library,
        file,
        options.emitter_function,
        options.emitter_payload_parameter,
        options.emitter_name_parameter,
    )
    key = NameKey(options.event_name_key) if options.event_name_key else None
    uri = project_uri("typescript", root, repository)

    def run(_: Context) -> Extraction:
        emissions, warnings = find_emissions(root, emitter, key, options.exclude)
        return declare_events(uri, emissions, repository, [*repository.notes, *warnings])

    return Plan(f"{uri}?{options.library or options.emitter_function}", run)


def analyse(request: dict[str, Any]) -> Any:
    node = shutil.which("node")
    if not node:
        raise UnavailableError(
            "This needs Node.js 20 or newer, with npm, which is not installed; see https://nodejs.org."
        )
    done = subprocess.run(
        [node, "--max-old-space-size=8192", SCRIPT],
        input=json.dumps(request),
        env=os.environ | {"NODE_PATH": str(_modules())},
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


def _modules() -> Path:
    """The project's own compiler may be of any version, so it is not used."""
    folder = Path(
        os.environ.get(_VARIABLE) or platformdirs.user_cache_path("headwater") / f"typescript-{MAJOR_VERSION}"
    )
    package = folder / "node_modules/typescript/package.json"
    if not package.exists() and _VARIABLE not in os.environ:
        _install(folder)
    if not package.exists() or not json.loads(package.read_bytes())["version"].startswith(f"{MAJOR_VERSION}."):
        raise UnavailableError(
            f"{folder} lacks the compiler; run: npm install --prefix {folder} typescript@{MAJOR_VERSION}"
        )
    return folder.resolve() / "node_modules"


def _install(folder: Path) -> None:
    advice = f"run `npm install --prefix DIR typescript@{MAJOR_VERSION}`, and set {_VARIABLE}=DIR"
    if not (npm := shutil.which("npm")):
        raise UnavailableError(f"The TypeScript compiler is missing, and so is npm; {advice}.")
    print(f"Installing TypeScript {MAJOR_VERSION} into {folder}", file=sys.stderr)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:  # So that no other run finds half of it.
        flags = ("--ignore-scripts", "--no-audit", "--no-fund", f"--prefix={scratch}/new")
        done = subprocess.run(
            [npm, "install", *flags, f"typescript@{MAJOR_VERSION}"], capture_output=True, text=True, cwd=scratch
        )
        if done.returncode:
            raise UnavailableError(
                f"npm cannot install the compiler ({redact(' '.join(done.stderr.split()))[:200]}); {advice}."
            )
        with contextlib.suppress(OSError):
            Path(scratch, "new").rename(folder)


@dataclass(frozen=True)
class Emitter:
    """A library, or a function of the project."""

    library: str | None = None
    path: str | None = None
    function: str | None = None
    payload_parameter: str | None = None
    name_parameter: str | None = None


def find_emissions(
    root: Path, emitter: Emitter, key: NameKey | None, exclude: Sequence[str]
) -> tuple[list[Emission], list[str]]:
    """With warnings."""
    paths = [path for path in project_files(root, _SUFFIXES) if not is_excluded(path, _BUILT)]
    if not paths:
        raise InvalidInputError(f"No TypeScript or JavaScript file is in {root}.")
    request = {
        "root": str(root),
        "files": [str(root / path) for path in paths],
        "excluded": [str(root / path) for path in paths if is_excluded(path, exclude)],
        "library": emitter.library,
        "emitterFile": emitter.path and str(root / emitter.path),
        "emitterFunction": emitter.function,
        "payloadParameter": emitter.payload_parameter,
        "nameParameter": emitter.name_parameter,
        "nameKey": key.steps if key else [],
    }
    answer = analyse(request)
    return [each for call in answer["calls"] for each in _emissions(call, key)], answer["warnings"]


def _emissions(call: dict[str, Any], key: NameKey | None) -> Iterator[Emission]:
    payload = _value(call["payload"])
    events = list(key.events_in(payload)) if key else [(_value(call["name"]), each) for each in payload]
    for name, event in events or [(ANYTHING, ANYTHING[0])]:
        yield Emission(Path(call["file"]), call["line"], name, event, call.get("doubt", Emission.doubt))


def _value(shapes: list[dict[str, Any]]) -> Value:
    return tuple(
        Shape(
            each["type"],
            each.get("text"),
            {name: Member(_value(value), required) for name, value, required in each["members"]}
            if "members" in each
            else None,
            each.get("isOpen", False),
            tuple(map(_value, each["items"])) if "items" in each else None,
            each.get("isOrdered", False),
            each.get("isCut", False),
        )
        for each in shapes
    )

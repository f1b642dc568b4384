"""Runs the analysis script in Node.js, and installs the TypeScript compiler for it on first use."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import platformdirs

from headwater.model.errors import InvalidInputError, UnavailableError
from headwater.model.redaction import redact

SCRIPT = Path(__file__).with_name("script") / "run.cjs"
MAJOR_VERSION = 6
"""The compiler's major version. Version 7 has another API."""

_VARIABLE = "HEADWATER_TYPESCRIPT"


def run_script(request: dict[str, Any]) -> Any:
    """Sends the request to the script, and returns its answer."""
    node = shutil.which("node")
    if not node:
        raise UnavailableError(
            "This needs Node.js 20 or newer, with npm, which is not installed; see https://nodejs.org."
        )
    done = subprocess.run(
        [node, "--max-old-space-size=8192", SCRIPT],
        input=json.dumps(request),
        env=os.environ | {"NODE_PATH": str(_node_modules())},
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

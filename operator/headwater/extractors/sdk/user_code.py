"""Runs the user's own code. Neither the server nor the operator may call this."""

import contextlib
import functools
import gc
import importlib
import json
import os
import pwd
import subprocess
import sys
import sysconfig
import tempfile
import traceback
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from headwater.extractors.sdk.plan import Extraction, Remark
from headwater.model.base import located
from headwater.model.declaration import Declaration
from headwater.model.errors import HeadwaterError, InvalidInputError, UnavailableError, UsageError
from headwater.model.redaction import redact

_NOT_THE_USERS = (*(sysconfig.get_path(name) for name in ("stdlib", "purelib")), str(Path(__file__).parents[2]), "<")
_ERRORS = (UsageError, UnavailableError, InvalidInputError)
_STANDARD_ERROR = 2


def extract_object(
    reference: str, environment: Mapping[str, str], extract: Callable[..., Extraction], *arguments: object
) -> Extraction:
    """Calls `extract(object, *arguments)` in a process of its own, with the object that `module:name` means.

    The arguments and the result travel as JSON. A pickle would let that process run code in this one.
    """
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "result.json")
        request = json.dumps([reference, extract.__module__, extract.__name__, arguments, str(file)])
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__, request],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=_STANDARD_ERROR,  # Standard output is for our result.
            check=False,
        )
        if not file.exists():
            how = f"exit code {done.returncode}" if done.returncode >= 0 else f"signal {-done.returncode}"
            kind = InvalidInputError if done.returncode >= 0 else UnavailableError
            raise kind(f"cannot load {reference}: its process ended with {how}")
        result = json.loads(file.read_bytes())
    if "error" in result:
        raise _ERRORS[result["kind"]](result["error"])
    notes = [Remark(note) if is_remark else note for note, is_remark in result["notes"]]
    return Extraction(Declaration.model_validate(result["declaration"]), notes)


def _main(reference: str, module: str, function: str, arguments: list[object], file: str) -> None:
    """The other side of `extract_object`."""
    gc.set_threshold(100_000)  # The libraries make many objects, and little garbage.
    extract = getattr(importlib.import_module(module), function)
    result: dict[str, object]
    try:
        with _imported(reference) as found:
            extraction = extract(found, *arguments)
            notes = [(note, isinstance(note, Remark)) for note in extraction.notes]
            result = {"declaration": extraction.declaration.compact_dict(), "notes": notes}
    except _ERRORS as error:
        result = {"error": str(error), "kind": [isinstance(error, kind) for kind in _ERRORS].index(True)}
    Path(file).write_text(json.dumps(result))
    gc.freeze()  # Or Python would search them all for cycles, only to end.


@contextlib.contextmanager
def _imported(reference: str) -> Iterator[object]:
    """The object that `module:name` means, as from the working directory. More of its code may run in the block."""
    module, _, name = reference.strip().rpartition(":")
    start = Path.cwd()
    sys.path.insert(0, str(start))
    if module.endswith(".py"):
        folder, module = _as_module(Path(module))
        sys.path.insert(0, str(folder))
    try:
        with contextlib.chdir(start):
            yield _attribute(importlib.import_module(module), module, name)
    except HeadwaterError:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
            raise UsageError(f"--object: found no module {module}, neither in {Path.cwd()} nor installed.") from None
        raise InvalidInputError(_explained(error, reference)) from None


def _as_module(file: Path) -> tuple[Path, str]:
    """The folder to import the file from, and its module name. That has its packages, for relative imports."""
    if not file.is_file():
        raise UsageError(f"--object: found no file at {file}.")
    file = file.resolve()
    root = next(folder for folder in file.parents if not (folder / "__init__.py").exists())
    return root, ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")


def _attribute(loaded: object, module: str, name: str) -> object:
    try:
        return functools.reduce(getattr, name.split("."), loaded)
    except AttributeError:
        raise UsageError(f"--object: {module} has nothing called {name}.") from None


def _explained(error: BaseException, reference: str) -> str:
    """The error, at the last place in the user's own code, since the libraries below it are seldom at fault."""
    frames = traceback.extract_tb(error.__traceback__)
    places = [(frame.filename, frame.lineno) for frame in frames]
    cause = str(error)
    if isinstance(error, SyntaxError):
        places.append((error.filename or "<", error.lineno))
        cause = error.msg
    file, line = next((place for place in reversed(places) if not place[0].startswith(_NOT_THE_USERS)), ("", 0))
    message = f"cannot load {reference}: {type(error).__name__}: {' '.join(cause.split())}".removesuffix(": ")
    if isinstance(error, KeyError) and any(frame.filename == "<frozen os>" for frame in frames):
        message += "; your code gets only the variables that --pass-env (in a Source, passEnv) names"
    return redact(located(message, file.removeprefix(f"{Path.cwd()}{os.sep}"), line or 0))


def name_for_this_user(scratch: Path) -> dict[str, str]:
    """The variables that give this user id a name in a child process, through the nss-wrapper of Headwater's image.

    A pod's user id often has none, and neither ssh nor Spark starts without one.
    """
    try:
        pwd.getpwuid(os.getuid())
    except KeyError:
        passwd = scratch / "passwd"
        passwd.write_text(f"headwater:x:{os.getuid()}:{os.getgid()}::{scratch}:/bin/sh\n")
        return {"LD_PRELOAD": "libnss_wrapper.so", "NSS_WRAPPER_PASSWD": str(passwd), "NSS_WRAPPER_GROUP": "/etc/group"}
    return {}


if __name__ == "__main__":
    sys.stdout = sys.stderr  # Or what the code prints would come out of order.
    _main(*json.loads(sys.argv.pop()))

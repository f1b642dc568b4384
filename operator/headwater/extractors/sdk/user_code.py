"""Runs the user's own code. Neither the server nor the operator may call this."""

import atexit
import contextlib
import functools
import importlib
import os
import pwd
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from pathlib import Path

from headwater.model.base import located
from headwater.model.errors import HeadwaterError, InvalidInputError, UsageError
from headwater.model.redaction import redact

_NOT_THE_USERS = (*(sysconfig.get_path(name) for name in ("stdlib", "purelib")), str(Path(__file__).parents[2]), "<")


@contextlib.contextmanager
def imported(reference: str) -> Iterator[object]:
    """The object that `module:name` means, as from the working directory. More of its code may run in the block."""
    module, _, name = reference.strip().rpartition(":")
    folders = [str(Path.cwd())]
    if module.endswith(".py"):
        folder, module = _as_module(Path(module))
        folders.insert(0, str(folder))
    sys.path[:0] = folders
    importlib.invalidate_caches()
    try:
        with contextlib.chdir(Path.cwd()), _printing_to_standard_error():
            yield _attribute(importlib.import_module(module), module, name)
    except HeadwaterError:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
            raise UsageError(f"--object: found no module {module}, neither in {Path.cwd()} nor installed.") from None
        raise InvalidInputError(_explained(error, reference)) from None
    finally:
        atexit.register(_stop_printing)  # After those of the module, so that it runs before them.
        for added in folders:
            with contextlib.suppress(ValueError):
                sys.path.remove(added)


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


@contextlib.contextmanager
def _printing_to_standard_error() -> Iterator[None]:
    """Standard output is for our result. Child processes and C libraries write to the descriptor itself."""
    ours = sys.stdout
    ours.flush()
    descriptor = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        ours.flush()
        os.dup2(descriptor, 1)
        os.close(descriptor)


def _stop_printing() -> None:
    with contextlib.suppress(OSError, ValueError):  # It may be closed.
        sys.stdout.flush()
    sys.stdout = sys.stderr


def _explained(error: BaseException, reference: str) -> str:
    """The error, at the last place in the user's own code, since the libraries below it are seldom at fault."""
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    cause = str(error)
    if isinstance(error, SyntaxError):
        places.append((error.filename or "<", error.lineno))
        cause = error.msg
    file, line = next((place for place in reversed(places) if not place[0].startswith(_NOT_THE_USERS)), ("", 0))
    message = f"cannot load {reference}: {type(error).__name__}: {' '.join(cause.split())}".removesuffix(": ")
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

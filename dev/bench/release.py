"""The release that the benchmarks measure their baselines with, on today's libraries."""

import compileall
import functools
import shlex
import sys
from pathlib import Path

from dev import CACHE, ROOT
from dev.shell import run
from dev.tools import cached

COMMIT = "3653f39"


@functools.cache
def headwater() -> Path:
    """Its command. That replaces itself with Python, so the process that is started is the one to measure."""
    folder = cached(CACHE / "release", f"commit {COMMIT}", f"{COMMIT} {sys.executable}", _unpack)
    return folder / "headwater"


def _unpack(folder: Path) -> None:
    archive, code = folder / "code.tar", folder / "operator"
    run("git", "archive", f"--output={archive}", COMMIT, "operator", cwd=ROOT)
    run("tar", "--extract", f"--file={archive}", cwd=folder)
    archive.unlink()
    compileall.compile_dir(code, quiet=1)
    # PYTHONPATH comes before the installed checkout, and -P keeps the working directory from coming before it.
    python = f"env PYTHONPATH={shlex.quote(str(code))} {shlex.quote(sys.executable)} -P"
    found = run("sh", "-c", f"{python} -c 'import headwater; print(headwater.__file__)'").strip()
    if not Path(found).is_relative_to(code):
        raise RuntimeError(f"Python takes {found} for commit {COMMIT}")
    (folder / "headwater").write_text(f'#!/bin/sh\nexec {python} -m headwater "$@"\n')
    (folder / "headwater").chmod(0o755)

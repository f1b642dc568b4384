"""Measures a program from its start to its end."""

import compileall
import functools
import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from dev import ROOT
from dev.shell import run

# A small parent, because a child's peak memory starts from that of the process that made it.
_PARENT = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True)
seconds = time.perf_counter() - start
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([seconds, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6, done.stdout]))
sys.exit(done.returncode)
"""


@dataclass(frozen=True)
class Measured:
    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    output: str


def measure(*command: str | Path, env: Mapping[str, str] | None = None) -> Measured:
    return Measured(*json.loads(run(sys.executable, "-c", _PARENT, *command, env=env)))


@functools.cache
def headwater() -> Path:
    """The command, with the bytecode that pip writes when it installs a release."""
    compileall.compile_dir(ROOT / "operator", quiet=1)
    return Path(sys.executable).with_name("headwater")

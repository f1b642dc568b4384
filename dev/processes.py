"""Background programs that are known by name, and that a later command can still stop."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path

import psutil

from dev.shell import wait_for

# For servers that refuse to run as root. A user namespace gives them another id and the same access to files.
NOT_ROOT = ("unshare", "--user", "--map-user=1000", "--map-group=1000") if os.geteuid() == 0 else ()


class Processes:
    """Keeps NAME.pid and NAME.log in a folder for each program."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder

    def start(self, name: str, *command: str | Path, env: Mapping[str, str] | None = None) -> None:
        with self.log(name).open("ab") as log:
            child = psutil.Popen(
                command,
                env=env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.adopt(name, child.pid)

    def adopt(self, name: str, pid: int) -> None:
        """The process must lead its own group. With its start time, a recycled id is never taken for it."""
        (self.folder / f"{name}.pid").write_text(f"{pid} {_started(psutil.Process(pid))}")

    def find(self, name: str) -> psutil.Process | None:
        with contextlib.suppress(FileNotFoundError, psutil.NoSuchProcess):
            pid, started = (self.folder / f"{name}.pid").read_text().split()
            process = psutil.Process(int(pid))
            if abs(_started(process) - float(started)) < 0.1 and not _has_ended(process):
                return process
        return None

    def send(self, name: str, which: signal.Signals) -> None:
        if process := self.find(name):
            os.killpg(process.pid, which)

    def stop(self, name: str, which: signal.Signals = signal.SIGKILL) -> None:
        self.send(name, which)
        wait_for(f"{name} to stop", lambda: self.find(name) is None)

    def stop_all(self) -> None:
        for file in sorted(self.folder.glob("*.pid")):
            self.stop(file.stem)

    def log(self, name: str) -> Path:
        return self.folder / f"{name}.log"


def _has_ended(process: psutil.Process) -> bool:
    """A process counts as a zombie once its first thread has ended, while the others still hold its ports."""
    return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1


def _started(process: psutil.Process) -> float:
    """Seconds after boot, which stay the same when the clock is set."""
    return process.create_time() - psutil.boot_time()

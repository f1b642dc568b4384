"""Starts `headwater operator` or `serve` as a fork of a process that has done their imports, which take seconds."""

import multiprocessing
import os

from dev.local_operator import LocalOperator

_FORKS = multiprocessing.get_context("forkserver")
# pytest is there because each fork first imports the script that started the tests.
_FORKS.set_forkserver_preload(
    [
        *("pytest", __name__, "headwater.cli.main", "headwater.cli.daemon", "headwater.controller.manager"),
        *("headwater.server.app", "headwater.server.pages.site", "alembic.command", "sqlalchemy.dialects.postgresql"),
    ]
)


def fork_headwater(processes, name, arguments, environment):
    """Like `processes.start`, for a `headwater` command."""
    processes.log(name).touch()
    child = _FORKS.Process(target=_run, args=(arguments, dict(environment), processes.log(name)), daemon=True)
    child.start()
    processes.adopt(name, child.pid)


def _run(arguments, environment, log):
    from headwater.cli.main import main

    os.setsid()
    os.chdir(log.parent)
    os.environ.clear()
    os.environ.update(environment)
    with log.open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    main(arguments)


class ForkedOperator(LocalOperator):
    """One that is restarted whenever it ends still starts afresh each time."""

    def launch(self, arguments):
        fork_headwater(self.cluster.processes, self.name, arguments, self.cluster.environment)

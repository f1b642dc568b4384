"""Plans and runs migrations that are given as text."""

import os
import subprocess

import pytest

from headwater.extractors.databases.adapter import Address
from headwater.extractors.databases.migrations.plan import plan_migrations
from headwater.extractors.databases.migrations.runner import client_variables, read_failure, run_plan, write_script
from headwater.extractors.databases.migrations.script import MigrationError
from headwater.extractors.sdk.environment import UserCodeOptions
from headwater.model.databases import Recipe
from headwater.model.errors import UnavailableError


def plan(files, engine="postgres", **recipe):
    encoded = files and {name: text if isinstance(text, bytes) else text.encode() for name, text in files.items()}
    return plan_migrations(encoded, Recipe(**recipe), engine)


def ran(planned):
    """The user's files, in order."""
    return [step.file for step in planned.steps if "." in step.file]


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def migrate(planned, engine, port, database, user, password=None, host="127.0.0.1"):
    run_plan(planned, engine, Address(host, port, database, user, password), UserCodeOptions().environment())


def migrate_as_in_a_pod(planned, port, database, password, folder, **variables):
    """Runs PostgreSQL's script. Gives the error as the operator reads it, and all that was written or printed."""
    address, failure_file = Address("127.0.0.1", port, database, "postgres", password), folder / "failure"
    script = write_script(planned, "postgres", address, folder / "work", str(failure_file))
    environment = {"PATH": os.environ["PATH"], **variables, **client_variables("postgres", address)}
    done = subprocess.run(["sh", script], env=environment, capture_output=True, text=True)
    message = failure_file.read_text()
    return read_failure("postgres", done.returncode, message), script.read_text() + done.stdout + done.stderr + message


def refused(match):
    """Expects an error for which the migrations are at fault."""
    return pytest.raises(MigrationError, match=match)


def unavailable(match):
    """Expects an error for which they are not."""
    return pytest.raises(UnavailableError, match=match)

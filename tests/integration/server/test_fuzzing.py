"""Requests made from the OpenAPI description, valid and not. PostgreSQL, since it refuses more than SQLite does."""

import os
import sys
from pathlib import Path

import pytest

from dev import ROOT
from dev.shell import run

pytestmark = pytest.mark.slow


def test_no_request_is_a_server_error(new_server, postgres, cli, tmp_path):
    catalog = postgres.url(postgres.create_database())
    cli.ok("apply", "-f", ROOT / "manifests", "--catalog", catalog)
    server = new_server(catalog=catalog)
    output = run(
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/api/v1/openapi.json"),
        f"--header=Authorization: Bearer {server.token('fuzz')}",
        *("--checks=not_a_server_error", "--phases=fuzzing", "--seed=1", "--generation-database=none"),
        *(f"--max-examples={os.environ.get('EXAMPLES', 20)}", "--suppress-health-check=all", "--no-color"),
        cwd=tmp_path,
        env=os.environ | {"SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("fuzzing_hooks.py"))},
    )
    assert "passed" in output
    assert "Traceback" not in server.processes.log("server").read_text()

"""The process that runs or reads the user's code gets a short list of variables, and those that the user names."""

import json
import os
import sys

import pytest

from headwater import UsageError, extract
from headwater.extractors.sdk.environment import UserCodeOptions
from tests.support.extractors.user_code import ORDERS

SECRETS = {"AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "GITHUB_TOKEN", "HEADWATER_TOKEN", "HEADWATER_SCAN_PASSWORD"}
WATCHED = {*SECRETS, "HEADWATER_CATALOG", "STAGE", "PATH"}
SPY = "import json, os, pathlib\npathlib.Path({!r}).write_text(json.dumps(list(os.environ)))\n"


@pytest.fixture
def seen(monkeypatch, tmp_path):
    """What SPY found, of the watched variables."""
    for name in (*SECRETS, "STAGE"):
        monkeypatch.setenv(name, "set")
    return lambda: WATCHED.intersection(json.loads((tmp_path / "seen").read_text()))


@pytest.mark.parametrize(
    ("named", "passed"),
    [
        ([], set()),
        (["STAGE,AWS_*", "UNSET"], {"STAGE", "AWS_SECRET_ACCESS_KEY"}),
        (["*"], {"STAGE", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "GITHUB_TOKEN"}),
        (["HEADWATER_*", "HEADWATER_SCAN_PASSWORD"], {"HEADWATER_SCAN_PASSWORD"}),
    ],
)
@pytest.mark.usefixtures("seen")
def test_names_and_patterns(named, passed):
    assert WATCHED.intersection(UserCodeOptions(pass_env=named).environment()) == {"PATH", *passed}


@pytest.mark.parametrize("name", ["HEADWATER_TOKEN", "HEADWATER_CATALOG", "STAGE=s3cret"])
def test_what_cannot_be_named(name):
    with pytest.raises(UsageError, match=r"pass_env: (give only names|\w+ opens the catalog)") as raised:
        extract.protobuf("a.proto", pass_env=name)
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize("extractor", [("dagster",), ("pandera", "--uri", ORDERS)], ids=["dagster", "pandera"])
def test_an_object_is_imported_in_a_process_of_its_own(cli, write, seen, tmp_path, extractor):
    write("shop.py", SPY.format(str(tmp_path / "seen")) + "os._exit(7)")
    result = cli("check", *extractor, "--object=shop:it", "--pass-env=STAGE")
    assert (result.code, "cannot load shop:it: its process ended with exit code 7" in result.err) == (1, True)
    assert seen() == {"PATH", "STAGE"}


def test_protoc(project, seen, monkeypatch, tmp_path):
    project.write({"a.proto": 'syntax = "proto3"; message A {}'})
    (tmp_path / "sitecustomize.py").write_text(SPY.format(str(tmp_path / "seen")))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    project.cli.ok("register", "protobuf", "--files", project.root / "a.proto", "--pass-env=STAGE")
    assert seen() == {"PATH", "STAGE"}


def test_node(project, seen, monkeypatch, tmp_path):
    """A script in Node's place records what it is started with."""
    project.write({"a.ts": "export {}", "node_modules/typescript/package.json": '{"version": "6.0.0"}'})
    (tmp_path / "node").touch(0o700)
    (tmp_path / "node").write_text(f"#!{sys.executable}\n{SPY.format(str(tmp_path / 'seen'))}exit(1)")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("HEADWATER_TYPESCRIPT", str(project.root))
    project.flags = ("typescript", "--library=segment")
    project.run("register", "--pass-env=STAGE")
    assert seen() == {"PATH", "STAGE"}


def test_pythons_type_checker_loads_no_plugin_of_the_project(project, monkeypatch, tmp_path):
    project.write({"mypy.ini": "[mypy]\nplugins = spy.py", "spy.py": SPY.format(str(tmp_path / "seen"))})
    project.write({"a.py": "import spy\ndef track(payload): ...\ntrack({'_type': 'Seen'})"})
    monkeypatch.chdir(project.root)
    emitter = ("--emitter-file-path=a.py", "--emitter-function=track", "--emitter-payload-parameter=payload")
    project.flags = ("python", *emitter, "--event-name-key=_type")
    assert project.run("register").code == 0
    assert not (tmp_path / "seen").exists()

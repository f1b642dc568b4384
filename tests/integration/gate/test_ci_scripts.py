"""The scripts of action.yml and of the GitLab template, as they are: linted, and run from the installation on."""

import contextlib
import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
import yaml

from dev import CACHE, ROOT, tools
from dev.shell import CommandError, run
from tests.support.ci import docker
from tests.support.ci.git_host import GitHost
from tests.support.ci.jobs import BOARD, ORDERS, Repository, action, dashboard, interpolated, template
from tests.support.extractors.checkouts import git, new_checkout, write

pytestmark = [pytest.mark.slow, pytest.mark.servers]

FIRST = "create table orders (id int, total int);"
DROP = "select 1;\nalter table orders drop column total;"
WORKFLOW = "on: push\njobs:\n  schema:\n    runs-on: ubuntu-latest\n    steps: {}\n"


@pytest.fixture
def start(tmp_path, cli, monkeypatch):
    """The job's cache of conda packages is the tests' own, and no real Docker is on its PATH."""
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/headwater").symlink_to(CACHE)
    monkeypatch.setenv("UV_CACHE_DIR", run(sys.executable, "-m", "uv", "cache", "dir").strip())
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    with contextlib.ExitStack() as stack:

        def start(kind, *, has_docker):
            monkeypatch.setenv("PATH", str(docker.install(tmp_path / "docker", runs=has_docker)), prepend=os.pathsep)
            return Repository(stack.enter_context(contextlib.closing(GitHost(kind))), tmp_path, cli, monkeypatch)

        yield start


def test_the_action_installs_itself_and_starts_the_manifests_image(start, cli, apply, postgres, psql_on_path, tmp_path):
    repository = start("github", has_docker=True)
    repository.describe(image="registry.acme.io/postgis:18")
    repository.change("db/V1__orders.sql", FIRST)
    repository.merge(proxy=postgres.url(postgres.create_database()))
    apply(*dashboard(ORDERS, "total", ["@acme/finance"]))
    repository.change("db/V2__drop.sql", DROP)

    outcome = repository.run(scripts=True, allow='"; touch ran; "\n$(touch ran)')
    assert outcome.code == 1, outcome.log
    assert [one[:3] for one in outcome.annotations] == [("db/V2__drop.sql", 2, True)]
    assert BOARD in repository.host.comment
    assert not (repository.root / "ran").exists()
    calls = {command: arguments for command, *arguments in docker.calls(tmp_path / "docker")}
    assert {"--publish=127.0.0.1::5432", "registry.acme.io/postgis:18", f"--name={calls['rm'][-1]}"} <= {*calls["run"]}


def test_the_template_installs_its_ref_and_starts_mysql_without_docker(start, apply, mysql, mysql_on_path, tmp_path):
    source = new_checkout(tmp_path / "headwater")
    for name in ("operator", "templates"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "constraints.txt", "README.md"):
        shutil.copy(ROOT / name, source)
    for command in (["add", "."], ["commit", "--message=Release"], ["tag", "v1"], ["rm", "-r", "templates"]):
        git(source, *command)
    git(source, "commit", "--message=Later")

    repository = start("gitlab", has_docker=False)
    repository.describe(uri="mysql://db/shop", image="mysql:9")
    repository.change("db/V1__orders.sql", FIRST)
    repository.merge(proxy=f"mysql://root@127.0.0.1:{mysql.port}/{mysql.create_database()}")
    apply(*dashboard("mysql://db/shop.orders", "total", ["@acme/finance"]))
    repository.change("db/V2__drop.sql", DROP)

    with tempfile.TemporaryDirectory() as scratch:  # Unlike pytest's, its parent lets the server's user through.
        Path(scratch).chmod(0o711)
        repository.variables["TMPDIR"] = scratch
        outcome = repository.run(scripts=True, repository=source.as_uri(), ref="v1")
    assert outcome.code == 1, outcome.log
    assert [one[:3] for one in outcome.annotations] == [("db/V2__drop.sql", 2, True)]
    assert BOARD in repository.host.comment


def test_without_docker_the_images_version_of_postgres_is_started(start, cli):
    repository = start("gitlab", has_docker=False)
    repository.describe(image="postgres:18.1-alpine", uri="postgres://db/my-shop")
    command = 'psql "$DATABASE_URL" -c "create table v$(psql -Atc "show server_version_num" | cut -c 1-2) (id int)"'
    repository.merge(command=command, migrations=".")
    assert cli.uris() == ["postgres://db:5432/my-shop.public.v18"]

    repository.describe(image="postgis/postgis:17-3.5")
    outcome = repository.run(migrations=".")
    assert outcome.code == 2
    assert "The image postgis/postgis:17-3.5 needs Docker" in repository.host.comment


def examples(holding):
    pages = [(ROOT / name).read_text() for name in ("README.md", "docs/ci.md")]
    found = [text for page in pages for text in re.findall(r"(?s)```yaml\n(.*?)```", page) if re.search(holding, text)]
    assert found
    return found


def actionlint(folder, *workflows):
    """It knows the inputs only of a local action."""
    shutil.copy(ROOT / "action.yml", new_checkout(folder))
    for number, workflow in enumerate(workflows):
        write(folder / f".github/workflows/{number}.yml", re.sub(r"acme/headwater@\w+", "./", workflow))
    run(tools.actionlint() / "actionlint", f"-shellcheck={tools.actionlint()}/shellcheck", cwd=folder)


def test_actionlint_accepts_the_action_and_the_examples(tmp_path):
    def whole(example):
        steps = yaml.safe_load(example)
        return WORKFLOW.format(json.dumps(steps)) if isinstance(steps, list) else example

    # It reads no action's steps, so they are also given to it as those of a workflow with the same inputs.
    inputs = {name: {"type": "string"} for name in action()["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": action()["runs"]["steps"]}
    own_steps = yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}})
    actionlint(tmp_path / "good", own_steps, *map(whole, examples("uses: acme/headwater@")))

    with pytest.raises(CommandError, match='input "manifets" is not defined'):
        actionlint(tmp_path / "bad", WORKFLOW.format("[{uses: ./, with: {catalog: x, manifets: y}}]"))


def test_the_scripts_pass_shellcheck_and_hold_no_input(tmp_path):
    scripts = [*(step["run"] for step in action()["runs"]["steps"]), "\n".join(template()[1]["script"])]
    assert [script for script in scripts if "${{" in script or "$[[" in script] == []
    run(tools.actionlint() / "shellcheck", ROOT / "templates/install.sh")
    run(tools.actionlint() / "shellcheck", "--shell=sh", "-", stdin=scripts[-1])


def test_the_action_the_template_and_the_examples_follow_their_schemas(tmp_path):
    declared, job = template()
    defaults = {name: one["default"] for name, one in declared.items() if "default" in one}
    files = [write(tmp_path / "header.yml", {"spec": {"inputs": declared}})]
    for number, example in enumerate(examples("(?m)^include:")):
        files.append(write(tmp_path / f"example{number}.yml", example))
        for index, include in enumerate(yaml.safe_load(example)["include"]):
            assert (ROOT / include["file"]).exists()
            assert (defaults | include["inputs"]).keys() == declared.keys()
            filled = interpolated(job, defaults | include["inputs"])
            files.append(write(tmp_path / f"job{number}-{index}.yml", {"headwater": filled}))
    check = (sys.executable, "-m", "check_jsonschema", "--builtin-schema")
    run(*check, "vendor.gitlab-ci", "--regex-variant=nonunicode", *files)
    run(*check, "vendor.github-actions", ROOT / "action.yml")


def test_the_docs_list_every_input():
    rows = re.findall(r"(?m)^\| (`[a-z`, -]+`) \|", (ROOT / "docs/ci.md").read_text().partition("## Inputs")[2])
    listed = {name for row in rows for name in re.findall(r"[a-z-]+", row)}
    assert listed == {*action()["inputs"], *template()[0]}

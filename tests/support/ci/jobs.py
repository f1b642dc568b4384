"""Stands in for the hosts' runners: reads action.yml or the template, fills in the inputs, and runs the job."""

import contextlib
import json
import os
import re
import subprocess
from dataclasses import dataclass
from urllib.parse import unquote

import pytest
import yaml

from dev import ROOT
from headwater.catalog.db.engine import Database
from headwater.client import ApiClient
from tests.support.catalog import Catalog, proxy
from tests.support.ci.git_host import TOKEN
from tests.support.extractors.checkouts import new_checkout, write
from tests.support.manifests import as_yaml, data_asset, database_proxy, lineage_link, manifest, workspace

ORDERS = "postgres://db:5432/shop.public.orders"
BOARD = "metabase://bi/revenue"
MIGRATIONS = {"git": {"url": "https://git.acme.io/acme/shop.git", "path": "db"}}
_SECRETS = {
    "token": "HEADWATER_TOKEN",
    "register-token": "HEADWATER_REGISTER_TOKEN",
    "github-token": "HEADWATER_HOST_TOKEN",
}


def action():
    return yaml.safe_load((ROOT / "action.yml").read_text())


def template():
    """Its inputs, and its job."""
    header, jobs = yaml.safe_load_all((ROOT / "templates/headwater.yml").read_text())
    [job] = jobs.values()
    return header["spec"]["inputs"], job


def interpolated(node, values):
    """As GitLab does it: in the parsed file, and keeping the type of an input that stands alone."""
    if isinstance(node, dict):
        return {interpolated(key, values): interpolated(value, values) for key, value in node.items()}
    if isinstance(node, list):
        return [interpolated(item, values) for item in node]
    if not isinstance(node, str):
        return node
    block = r"\$\[\[ inputs\.([\w-]+) \]\]"
    if whole := re.fullmatch(block, node):
        return values[whole[1]]
    return re.sub(block, lambda found: _text(values[found[1]]), node)


def _text(value):
    return json.dumps(value) if isinstance(value, bool) else str(value)


def dashboard(upstream, column, owners, uri=BOARD):
    """The manifests of another team's dashboard, which reads one column."""
    name = uri.rpartition("/")[2]
    return [
        manifest("Workspace", name, {}),
        data_asset(name, uri, workspace=name, type="Dashboard", owners=owners),
        lineage_link(upstream, uri, name, workspace=name, columns=[{"from": column, "to": "shown"}]),
    ]


def as_an_operator(url, registration):
    """Stores what a registration holds as the result of the DatabaseProxy shop/db in the cluster prod."""
    with ApiClient(url) as client, contextlib.closing(Database(url)) as database:
        assets = client.stored_declaration(registration).assets
        Catalog(database).declare(proxy(), assets=assets)


@dataclass
class Outcome:
    code: int
    log: str
    annotations: list
    """Each is (file, line, whether it fails, message)."""


class Repository:
    """A checkout of acme/shop, which is the working directory, and its pull request on a `GitHost`."""

    def __init__(self, host, folder, cli, monkeypatch):
        self.host, self._folder, self._cli = host, folder, cli
        self.root = new_checkout(folder / "shop")
        self.inputs = {"catalog": os.environ["HEADWATER_CATALOG"]}
        self.variables = {}
        self.commit = None
        """The one that the job checks, if not the pull request's newest."""
        self.new_proxy = None
        """Gives each job the URL of an empty database."""
        monkeypatch.chdir(self.root)
        for name in [name for name in os.environ if name.startswith(("GITHUB_", "GITLAB_", "CI_"))]:
            monkeypatch.delenv(name)

    def change(self, name, content):
        self.host.files.append(name)
        return write(self.root / name, content)

    def describe(self, *others, uri="postgres://db/shop", file="deploy/proxy.yaml", name="db", **spec):
        proxy = database_proxy(name, uri, **{"migrations": MIGRATIONS} | spec)
        write(self.root / file, as_yaml(workspace(), proxy, *others))
        self.inputs["manifest"] = file

    def run(self, event="pull_request", *, branch="main", scripts=False, **inputs):
        """With `scripts`, the job's own scripts run. Else only the command that they end with, in this process."""
        inputs = self.inputs | {name.replace("_", "-"): value for name, value in inputs.items()}
        if self.new_proxy:
            inputs.setdefault("proxy", self.new_proxy())
        steps = (self._github if self.host.kind == "github" else self._gitlab)(event, branch, inputs)
        if scripts:
            code, log = 0, ""
            for script, variables in steps:
                shell = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script]
                environment = os.environ | variables | self.variables
                done = subprocess.run(
                    shell, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
                )
                code, log = done.returncode, log + done.stdout
                if code:
                    break
        else:
            with pytest.MonkeyPatch.context() as patch:
                for name, value in (steps[-1][1] | self.variables).items():
                    patch.setenv(name, value)
                result = self._cli("ci")
            code, log = result.code, result.out + result.err
        assert TOKEN not in log
        return Outcome(code, log, self._annotations(log))

    def merge(self, **inputs):
        outcome = self.run("push", **inputs)
        assert outcome.code == 0, outcome.log
        self.host.files.clear()
        return outcome

    @property
    def summary(self):
        return (self._folder / "summary.md").read_text()

    def _github(self, event, branch, inputs):
        declared = action()
        assert inputs.keys() <= declared["inputs"].keys()
        values = {name: one.get("default", "") for name, one in declared["inputs"].items()} | inputs
        payload = {"repository": {"default_branch": "main"}}
        ref = f"refs/heads/gh-readonly-queue/main/pr-7-{'c' * 40}" if event == "merge_group" else f"refs/heads/{branch}"
        if event.startswith("pull_request"):
            payload["pull_request"], ref = {"number": 7, "head": {"sha": self._head}}, "refs/pull/7/merge"
        runner = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_API_URL": self.host.url,
            "GITHUB_GRAPHQL_URL": f"{self.host.url}/graphql",
            "GITHUB_EVENT_NAME": event,
            "GITHUB_EVENT_PATH": str(write(self._folder / "event.json", payload)),
            "GITHUB_REF": ref,
            "GITHUB_REPOSITORY": "acme/shop",
            "GITHUB_SHA": self._head if event == "push" else "f" * 40,
            "GITHUB_STEP_SUMMARY": str(write(self._folder / "summary.md", "")),
            "GITHUB_WORKSPACE": str(self.root),
            "RUNNER_TEMP": str(self._folder),
        }

        def value(expression):
            given = values[re.fullmatch(r"\$\{\{ inputs\.([\w-]+) \}\}", expression)[1]]
            return TOKEN if given == "${{ github.token }}" else _text(given)

        steps = declared["runs"]["steps"]
        return [(step["run"], runner | {name: value(one) for name, one in step["env"].items()}) for step in steps]

    def _gitlab(self, event, branch, inputs):
        declared, job = template()
        variables = {"HEADWATER_HOST_TOKEN": TOKEN} | {
            _SECRETS[one]: inputs.pop(one) for one in _SECRETS.keys() & inputs
        }
        assert inputs.keys() <= declared.keys()
        values = {name: one.get("default") for name, one in declared.items()}
        job = interpolated(
            job, values | {name: one if one in (True, False) else str(one) for name, one in inputs.items()}
        )
        variables |= {
            "GITLAB_CI": "true",
            "CI_API_V4_URL": self.host.url,
            "CI_COMMIT_SHA": self._head,
            "CI_DEFAULT_BRANCH": "main",
            "CI_PROJECT_DIR": str(self.root),
            "CI_PROJECT_ID": "1",
            "CI_PROJECT_PATH": "acme/shop",
            "CI_SERVER_URL": self.host.url,
        }
        variables |= {"CI_COMMIT_BRANCH": branch} if event == "push" else {"CI_MERGE_REQUEST_IID": "7"}
        for name, one in job["variables"].items():
            is_raw = isinstance(one, dict) and not one["expand"]
            variables[name] = one["value"] if is_raw else re.sub(r"\$(\w+)", lambda m: variables.get(m[1], ""), one)
        (self.root / job["artifacts"]["reports"]["codequality"]).unlink(missing_ok=True)
        return [("\n".join(job["script"]), variables)]

    @property
    def _head(self):
        return self.commit or self.host.head

    def _annotations(self, log):
        if self.host.kind == "gitlab":
            report = self.root / template()[1]["artifacts"]["reports"]["codequality"]
            return [
                (
                    one["location"]["path"],
                    one["location"]["lines"]["begin"],
                    one["severity"] == "blocker",
                    one["description"],
                )
                for one in (json.loads(report.read_text()) if report.exists() else [])
            ]
        commands = re.sub(r"(?ms)^::stop-commands::(\w+)$.*?^::\1::$", "", log)
        found = []
        for level, listed, message in re.findall(r"(?m)^::(error|warning) (.*?)::(.*)$", commands):
            properties = {name: unquote(value) for name, value in (one.split("=", 1) for one in listed.split(","))}
            if "file" in properties:
                found.append((properties["file"], int(properties["line"]), level == "error", unquote(message)))
        return found

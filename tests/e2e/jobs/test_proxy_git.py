"""Migrations from a real Git server inside the cluster's network."""

import json
from pathlib import Path

import pytest

from dev.shell import wait_for
from tests.support import git_server
from tests.support.cluster import message
from tests.support.manifests import database_proxy, secret, source, workspace

pytestmark = pytest.mark.usefixtures("node")


def from_git(name, url=git_server.HTTPS, secret_name="https", *, spec=None, skips_code=False, **place):
    migrations = {"git": {"url": url, "secretRef": {"name": secret_name}} | place}
    migrations |= {"skipCodeMigrations": True} if skips_code else {}
    return database_proxy(name, f"postgres://db/{name}", migrations=migrations, **spec or {})


def test_https_and_ssh_with_a_folder_a_file_and_a_branch_that_moves(namespace, git, catalog, new_operator):
    new_operator(git_server.ALLOWED).start()
    files = {
        "db [1]/V1__a.sql": "CREATE TABLE a ()",
        "db [1]/V2__b.sql": Path("../shared/b.sql"),
        "db [1]/V3__C.java": "",
        "db [1]/.editor": Path("/etc"),
        "shared/b.sql": "CREATE TABLE b ()",
    }
    first = git.commit(files)
    namespace.apply(
        *(workspace(), secret("https", **git.https_secret), secret("ssh", **git.ssh_secret)),
        from_git("moving", ref="main", path="db [1]/", spec={"interval": "2s"}, skips_code=True),
        from_git("strict", ref=first, path="db [1]/"),
        from_git("pinned", git_server.SSH, "ssh", ref=first, path="shared/b.sql"),
    )
    assert (namespace.wait("hwdb/pinned")["commit"], namespace.wait("hwdb/moving")["commit"]) == (first, first)
    before = namespace.wait("hwdb/moving")
    assert "V3__C.java" in before["notes"][0]
    assert "V3__C.java: is a migration in code" in str(namespace.wait("hwdb/strict", "MigrationFailed")["conditions"])
    namespace.kubectl("delete", "hwdb/strict")
    partial = [(asset.schema_.complete, len(asset.gaps)) for asset in catalog.export().assets]
    assert partial == [(False, 1), (False, 1), (True, 0)]

    second = git.commit({"db [1]/V4__d.sql": "CREATE TABLE d ()"})
    namespace.kubectl("wait", "hwdb/moving", f"--for=jsonpath={{.status.commit}}={second}", "--timeout=90s")
    assert namespace.wait("hwdb/moving")["conditions"] == before["conditions"]  # It never stopped being Ready.
    names = ["moving.public.a", "moving.public.b", "moving.public.d", "pinned.public.b"]
    assert catalog.uris() == [f"postgres://db:5432/{name}" for name in names]
    assert [catalog.history(uri)[0].revision for uri in catalog.uris()] == [first, first, second, first]

    to_git = [policy["spec"]["egress"][-1] for policy in namespace.items("networkpolicies")]
    assert sorted(rule["ports"][0]["port"] for rule in to_git) == [22, 443]
    assert [rule["to"] for rule in to_git] == [[{"ipBlock": {"cidr": "10.244.0.0/16"}}]] * 2


def test_without_an_interval_a_branch_is_followed_and_runs_only_when_it_has_moved(namespace, git, cli, new_operator):
    def polls():
        """The numbers of the objects' latest polls."""
        jobs = (job for job in namespace.items("jobs") if not job["spec"]["template"]["spec"].get("initContainers"))
        return {
            job["metadata"]["ownerReferences"][0]["name"]: int(job["metadata"]["name"].split("-")[-1]) for job in jobs
        }

    def reaches(what, commit):
        namespace.kubectl("wait", what, f"--for=jsonpath={{.status.commit}}={commit}", "--timeout=90s")

    def avro(name):
        return {f"followed-avro/{name}.avsc": json.dumps({"type": "record", "name": name, "fields": []})}

    new_operator(git_server.ALLOWED, "--git-poll=4").start()
    first = git.commit({"followed/1.sql": "CREATE TABLE a ()", **avro("A")}, branch="followed")
    place = {"url": git_server.HTTPS, "ref": "followed", "path": "followed-avro", "secretRef": {"name": "https"}}
    namespace.apply(
        *(workspace(), secret("https", **git.https_secret)),
        from_git("head", path="followed"),  # The server's default branch is the one last committed to.
        from_git("pinned", ref=first, path="followed"),
        source("schemas", "avro://git.default.svc.cluster.local/git/shop", discovery={"type": "avro", "git": place}),
    )
    before = {what: namespace.wait(what) for what in ("hwdb/head", "hwdb/pinned", "hwsrc/schemas")}
    wait_for("second polls", lambda: min(polls().get(name, 0) for name in ("head", "schemas")) >= 2, 90)
    assert {what: namespace.wait(what) for what in before} == before
    assert "pinned" not in polls()

    broken = git.commit({"followed/2.sql": "CREATE TABEL b ()", **avro("B")}, branch="followed")
    reaches("hwsrc/schemas", broken)
    assert namespace.wait("hwsrc/schemas")["assets"] == 2
    namespace.kubectl("delete", "hwsrc/schemas")
    failed = namespace.wait("hwdb/head", "MigrationFailed")
    wait_for("a second poll after the failure", lambda: polls().get("head", 0) >= 2, 90)
    assert namespace.wait("hwdb/head", "MigrationFailed") == failed

    reaches("hwdb/head", git.commit({"followed/2.sql": "CREATE TABLE b ()"}, branch="followed"))
    assert namespace.wait("hwdb/head")["job"].endswith("-3")
    assert "postgres://db:5432/head.public.b" in cli.uris()

    namespace.kubectl("delete", "secret/https")
    assert "the Secret https is missing" in message(namespace.wait("hwdb/head", "JobFailed"))


def test_each_fault_is_named_and_no_credential_shows(namespace, git, new_operator):
    new_operator("--max-jobs=8", git_server.ALLOWED).start()
    git.commit({"leaking/1.sql": Path("/var/run/git/password")}, branch="faults")
    strange_host = git.ssh_secret | {"known_hosts": f"{git_server.HOST} {git_server.key_pair()[1]}"}
    namespace.apply(
        *(workspace(), secret("https", **git.https_secret), secret("strange", **strange_host)),
        secret("wrong", **git.https_secret | {"password": "hunter2"}),
        from_git("password", secret_name="wrong"),
        from_git("host", git_server.SSH, "strange"),
        from_git("secret", secret_name="absent"),
        from_git("ref", ref="typo"),
        from_git("path", ref="faults", path="typo"),
        from_git("link", ref="faults", path="leaking"),
    )
    expected = {
        "password": ("JobFailed", "the server wants other credentials"),
        "host": ("JobFailed", "Host key verification failed"),
        "secret": ("JobFailed", "the Secret absent is missing"),
        "ref": ("JobFailed", "no branch, tag or whole commit id typo"),
        "path": ("MigrationFailed", "has no typo"),
        "link": ("MigrationFailed", "leaking/1.sql is a link"),
    }
    for name, (reason, complaint) in expected.items():
        assert complaint in message(namespace.wait(f"hwdb/{name}", reason))
    shown = json.dumps(namespace.items("pods,hwdb,events"))
    assert "hunter2" not in shown
    assert git_server.PASSWORD not in shown

    def retried():
        return {
            proxy["metadata"]["name"]
            for proxy in namespace.items("hwdb")
            if not proxy["status"].get("job", "-1").endswith("-1")
        }

    wait_for("only what may pass to be tried again", lambda: retried() == {"password", "host", "secret", "ref"})

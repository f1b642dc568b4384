"""What a Source's scan of a repository may replace."""

import pytest

from dev.shell import wait_for
from tests.support.cluster import message
from tests.support.extractors.dbt import flows, model, source, write_project
from tests.support.git_server import ALLOWED, HTTPS
from tests.support.manifests import secret, workspace
from tests.support.manifests import source as source_manifest

pytestmark = pytest.mark.usefixtures("node")


def test_a_parsed_manifest_keeps_the_mappings_and_an_empty_one_waits(git, new_operator, namespace, cli, tmp_path):
    def scan(*nodes):
        write_project(tmp_path, *nodes)
        commit = git.commit({"dbt/manifest.json": (tmp_path / "manifest.json").read_text()}, branch="dbt")
        place = {"url": HTTPS, "ref": commit, "path": "dbt", "secretRef": {"name": "git"}}
        options = {"manifest": "manifest.json", "target": "prod", "warehouse": "postgres://db"}
        namespace.apply(source_manifest("dbt", "dbt:shop.prod", discovery={"git": place, "options": options}))
        return commit

    def stored(commit):
        wait_for("the scan", lambda: namespace.get("hwsrc/dbt").get("status", {}).get("commit") == commit, 120)
        return flows(cli.export())

    new_operator(ALLOWED).start()
    namespace.apply(workspace(), secret("git", **git.https_secret))
    template = {"raw_code": "select {{ key() }} from {{ source('raw', 'raw') }}", "after": ["source.shop.raw"]}
    assert stored(scan(source("raw"), model("a", "select id from dw.s.raw", **template))) == {"raw.id > a.id"}
    assert stored(scan(source("raw"), model("a", **template))) == {"raw.id > a.id"}
    scan()
    assert "only 0 of the 3" in message(namespace.wait("hwsrc/dbt", "ConfirmationNeeded"))
    assert flows(cli.export()) == {"raw.id > a.id"}


def test_a_file_that_is_cut_short_waits_for_the_annotation(git, new_operator, namespace, cli):
    def scan(files):
        place = {"url": HTTPS, "ref": git.commit(files, branch="protos"), "path": "proto", "secretRef": {"name": "git"}}
        namespace.apply(source_manifest("protos", "protobuf://git/shop", discovery={"git": place}))

    new_operator(ALLOWED).start()
    namespace.apply(workspace(), secret("git", **git.https_secret))
    scan({f"proto/{name}.proto": f'syntax = "proto3"; message {name} {{}}' for name in "ABC"})
    assert namespace.wait("hwsrc/protos")["assets"] == 3
    scan({"proto/A.proto": 'syntax = "proto3";'})
    held = namespace.wait("hwsrc/protos", "ConfirmationNeeded")
    assert ("A.proto is empty or cut short" in message(held), held["assets"]) == (True, 3)
    namespace.kubectl("annotate", "hwsrc/protos", "reconcile.headwater.dev/requestedAt=now")
    wait_for("the message to go", lambda: len(cli.uris()) == 2, 120)

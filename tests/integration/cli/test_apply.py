import pytest

from tests.support.catalog import ORDERS, declarer
from tests.support.manifests import data_asset, database_proxy, with_metadata, workspace


@pytest.fixture(autouse=True)
def _use_the_catalog(catalog, monkeypatch):
    monkeypatch.setenv("HEADWATER_CATALOG", catalog.database.url.render_as_string(hide_password=False))


def test_plan_shows_what_apply_then_does(apply, catalog):
    apply(workspace(), data_asset(description="Old"))
    before = catalog.rows()
    planned = apply(data_asset(description="New"), command="plan").out
    assert 'description: "Old" -> "New"' in planned
    assert catalog.rows() == before

    assert apply(data_asset(description="New")).out == planned.replace(" (dry run; nothing was written)", "")
    assert apply(data_asset(description="New")).out == "No changes.\n"


def test_only_prune_deletes_and_only_in_the_named_workspaces(apply, cli):
    apply(
        workspace(), workspace("other"), data_asset(), data_asset("a", "x:a"), data_asset("b", "x:b", workspace="other")
    )
    apply(data_asset())
    assert cli.uris() == [ORDERS, "x:a", "x:b"]
    apply(data_asset(), flags=["--prune"])
    assert cli.uris() == [ORDERS, "x:b"]


def test_prune_orphans_by_policy_and_retract_removes_the_orphan(apply, cli):
    apply(workspace(), data_asset(deletionPolicy="Orphan"))
    assert "Orphaned" in apply(workspace(), flags=["--prune"]).out
    assert cli.uris() == [ORDERS]
    cli.ok("retract", "local/DataAsset/shop/orders")
    assert cli.uris() == []


def test_a_renamed_object_keeps_its_asset(apply, cli):
    apply(workspace(), data_asset("old"))
    assert apply(workspace(), data_asset("new"), flags=["--prune"]).code == 0
    assert [entry["action"] for entry in cli.json("history", ORDERS)] == ["updated", "updated", "created"]


def test_one_invalid_manifest_writes_nothing(apply, cli):
    assert apply(workspace(), data_asset(), data_asset("bad", "nonsense")).code == 1
    assert cli.uris() == []


def test_what_is_not_written_is_reported(apply, cli):
    result = apply(workspace(), database_proxy(), data_asset(suspend=True))
    assert (result.code, cli.uris()) == (0, [])
    assert "local/DatabaseProxy/shop/db: NotEvaluated" in result.out
    assert "local/DataAsset/shop/orders: Suspended" in result.out


def test_a_conflict_and_a_missing_workspace_are_findings(apply):
    result = apply(workspace(), data_asset("first"), data_asset("second"))
    assert result.code == 1
    assert f"second: Conflict: {ORDERS} is claimed by DataAsset/shop/first" in result.out
    result = apply(data_asset("lost", "x:lost", workspace="nowhere"))
    assert result.code == 1
    assert "WorkspaceNotFound" in result.out


def test_a_real_clusters_workspace_is_refused_but_can_be_previewed(apply, catalog, cli):
    catalog.describe(declarer("orders"), description="From Git")
    for refused in (
        apply(workspace()),
        cli("retract", "--workspace", "shop/shop"),
        cli("retract", declarer("orders").key),
    ):
        assert refused.code == 1
        assert "cluster prod" in refused.err

    preview = apply(workspace(), data_asset(description="Proposed"), command="plan", flags=["--cluster", "prod"])
    assert '"From Git" -> "Proposed"' in preview.out
    assert catalog.show().description == "From Git"


def test_retract_a_workspace_or_a_cluster(apply, catalog, cli):
    apply(workspace(), data_asset())
    catalog.describe(declarer("a", "other", cluster="gone"), "x:a")
    cli.ok("retract", "--cluster", "gone", "--dry-run")
    assert cli.uris() == [ORDERS, "x:a"]
    cli.ok("retract", "--cluster", "gone")
    assert cli.uris() == [ORDERS]
    cli.ok("retract", "--workspace", "shop/shop")
    assert cli.uris() == []
    assert (cli("retract", "--workspace", "shop/shop").code, cli("retract").code) == (1, 2)


def test_history_records_the_file_and_revision_of_a_change(apply, cli):
    annotations = {"config.kubernetes.io/origin": "path: shop/orders.yaml\n", "headwater.dev/git-revision": "4f2a"}
    apply(workspace(), with_metadata(data_asset(), annotations=annotations))
    apply(with_metadata(data_asset(), annotations=annotations | {"headwater.dev/git-revision": "no change"}))
    assert [(entry["file"], entry["revision"]) for entry in cli.json("history", ORDERS)] == [
        ("shop/orders.yaml", "4f2a")
    ]

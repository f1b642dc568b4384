"""Many objects go at once, or go out of the operator's sight."""

import copy

import pytest

from dev import ROOT
from dev.shell import wait_for
from tests.support.cluster import held_objects, retracted_subjects
from tests.support.manifests import data_asset, workspace


def tenant(name, assets):
    return [workspace(), *(data_asset(f"a{number}", f"x:{name}.{number}") for number in range(assets))]


def fill(namespaces, sizes):
    for namespace, size in zip(namespaces, sizes, strict=True):
        namespace.create(*tenant(namespace.name, size))
    for namespace in namespaces:
        namespace.wait_for_all()


def uris_of(catalog, namespace):
    return [uri for uri in catalog.uris() if namespace.name in uri]


def watching(*namespaces):
    return [f"--namespace={namespace.name}" for namespace in namespaces]


def test_a_tenants_hold_is_its_own_and_outlives_a_restart(namespace, new_namespace, catalog, new_operator, cli):
    small, running = new_namespace(), new_namespace()
    operator = new_operator(*watching(small, running))
    operator.start()
    fill([namespace, small, running], [30, 3, 21])
    running.empty()
    wait_for("a deletion that the operator saw", lambda: not uris_of(catalog, running))
    operator.stop()
    namespace.empty("hwda")
    small.kubectl("delete", "hwda/a0")

    operator.start()
    wait_for("the hold", lambda: len(held_objects(catalog)) == 30 and len(uris_of(catalog, small)) == 2)
    assert "headwater_sweep_held_objects 30" in operator.metrics()
    began = catalog.not_ready()[0]
    assert "released at" in began.message
    operator.stop()
    namespace.create(*tenant(namespace.name, 30)[4:])  # Too few are missing now to begin a hold.

    operator.start()
    wait_for("the rest of the hold", lambda: len(held_objects(catalog)) == 3)
    assert (catalog.not_ready()[0], len(uris_of(catalog, namespace))) == (began, 30)
    cli.ok("retract", f"prod/DataAsset/{namespace.name}/a0")
    assert cli("retract", f"prod/DataAsset/{namespace.name}/a9").code != 0
    wait_for("the list to follow", lambda: len(held_objects(catalog)) == 2)
    operator.stop()

    operator.start("--sweep-hold=1")
    wait_for("the end of the hold", lambda: len(uris_of(catalog, namespace)) == 27 and not held_objects(catalog))


def test_a_cluster_of_many_small_tenants_is_held(namespace, new_namespace, catalog, new_operator):
    tenants = [namespace, *(new_namespace() for _ in range(6))]
    operator = new_operator(*watching(*tenants))
    operator.start()
    fill(tenants, [2] * 7)
    operator.stop()
    for each in tenants:
        each.empty()

    operator.start()
    wait_for("the hold", lambda: len(held_objects(catalog)) == 21)
    fill(tenants, [2] * 7)
    wait_for("the end of the hold", lambda: not held_objects(catalog))
    assert retracted_subjects(catalog) == []


@pytest.fixture
def with_chart_roles(cluster, namespace, tmp_path):
    """Grants what the chart does for these `watch.namespaces`, and gives the cluster as its controller sees it."""

    def grant(*watched):
        names = ",".join(each.name for each in watched)
        templates = (f"--show-only=templates/{name}.yaml" for name in ("rbac", "service-accounts"))
        values = (f"--namespace={namespace.name}", f"--set=watch.namespaces={{{names}}}")
        roles = cluster.helm("template", "headwater", ROOT / "charts/headwater", *values, *templates)
        cluster.kubectl("apply", "-f", "-", stdin=roles)
        token = namespace.kubectl("create", "token", "headwater-controller").strip()
        seen = copy.copy(cluster)
        seen.control_plane = copy.copy(cluster.control_plane)
        seen.control_plane.kubeconfig = tmp_path / "kubeconfig"
        seen.control_plane.write_kubeconfig(seen.control_plane.kubeconfig, token)
        return seen

    return grant


def test_a_deleted_namespace_goes_and_a_forbidden_one_stays(
    cluster, namespace, new_namespace, catalog, new_operator, with_chart_roles
):
    seen, unseen, forbidden = (new_namespace() for _ in range(3))
    everything = [namespace, seen, unseen, forbidden]
    operator = new_operator(*watching(*everything), on=with_chart_roles(*everything))
    operator.start()
    seen.create(data_asset("kept", "x:kept", deletionPolicy="Orphan"))
    fill(everything, [1, 21, 21, 1])

    seen.kubectl("delete", "rolebindings", "--all")  # The namespace's controller may take them first.
    cluster.kubectl("delete", "namespace", seen.name, "--wait=false")
    wait_for("the deletion that the operator saw", lambda: not uris_of(catalog, seen))
    operator.stop()
    forbidden.kubectl("delete", "rolebindings", "--all")
    cluster.kubectl("delete", "namespace", seen.name, unseen.name, "--ignore-not-found", "--timeout=90s")

    operator.start()
    wait_for("the sweep", lambda: not uris_of(catalog, unseen))
    hidden = [f"{forbidden.name}/a0", f"{forbidden.name}/shop"]
    wait_for("the report", lambda: held_objects(catalog, "NotWatched") == hidden)
    namespace.create(data_asset("late", "x:late"))
    namespace.wait("hwda/late")
    assert set(catalog.uris()) == {"x:kept", "x:late", f"x:{namespace.name}.0", f"x:{forbidden.name}.0"}

    with_chart_roles(namespace, forbidden)
    forbidden.create(data_asset("back", "x:back"))
    forbidden.wait("hwda/back")
    wait_for("the report to end", lambda: not catalog.not_ready())


def test_a_namespace_that_is_no_longer_watched_is_reported(namespace, new_namespace, catalog, new_operator, cli):
    dropped, handed_over = new_namespace(), new_namespace()
    operator = new_operator("--shard=a")
    operator.start(*watching(dropped, handed_over))
    fill([namespace, dropped, handed_over], [1, 1, 1])
    operator.stop()

    operator.start("--resync=1", "--sweep-hold=0")
    wait_for("the report", lambda: len(held_objects(catalog, "NotWatched")) == 4)
    assert "headwater_unwatched_objects 4" in operator.metrics()
    new_operator("--shard=b", "--resync=1").start(*watching(handed_over))
    wait_for("the other shard", lambda: len(held_objects(catalog, "NotWatched")) == 2)
    assert held_objects(catalog, "NotWatched") == [f"{dropped.name}/a0", f"{dropped.name}/shop"]
    assert retracted_subjects(catalog) == []

    cli.ok("retract", "--workspace", f"{dropped.name}/shop")
    wait_for("the report to end", lambda: not catalog.not_ready())
    assert (len(catalog.uris()), uris_of(catalog, dropped)) == (2, [])

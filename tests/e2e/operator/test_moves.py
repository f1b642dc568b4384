"""Objects are moved, or deleted and made again, where the operator cannot see the steps."""

import signal

import pytest

from dev.shell import wait_for
from tests.support.catalog import ORDERS, declarer, proxy
from tests.support.cluster import condition, held_objects, retracted_subjects
from tests.support.interleaving import at_every_read, holds_of_a_sweep, reasons_of_reconciles
from tests.support.manifests import config_map, data_asset, database_proxy, lineage_link, source, workspace

PLURALS = {
    "Source": "sources",
    "DataAsset": "dataassets",
    "LineageLink": "lineagelinks",
    "DatabaseProxy": "databaseproxies",
}
INVALID = {"lineage": {"upstream": ["x://app:hunter2@db/a"]}}


def test_a_move_is_no_deletion_and_delays_no_other_tenant(namespace, new_namespace, catalog, new_operator):
    new_home, other = new_namespace(), new_namespace()
    operator = new_operator(f"--namespace={new_home.name}", f"--namespace={other.name}")

    def objects(prefix, **spec):
        assets = [data_asset(f"{prefix}-a{number}", f"x:{number}", **spec) for number in range(36)]
        links = [lineage_link("x:0", f"y:{number}", f"{prefix}-l{number}", **spec) for number in range(23)]
        return [source(f"{prefix}-s", **spec), *assets, *links]

    namespace.create(workspace(), *objects("old"))
    other.create(workspace(), *(data_asset(f"a{number}", f"z:{number}") for number in range(7)))
    operator.start()
    namespace.wait_for_all()
    other.wait_for_all()
    operator.stop()
    namespace.empty("hwda", "hwll", "hwsrc")
    namespace.create(workspace("second"), *objects("new")[::3], *objects("new", workspace="second")[1::3])
    new_home.create(workspace(), *objects("old")[2::3])
    other.kubectl("delete", "hwda/a0")

    operator.start()
    wait_for("the sweep", lambda: len(catalog.declarers()) == 60 + 3 + 7 and "z:0" not in catalog.uris())
    namespace.wait_for_all()
    new_home.wait_for_all()
    assert retracted_subjects(catalog) == ["z:0"]
    assert catalog.show("x:1").workspace == f"{new_home.name}/shop"
    assert "Conflict" not in operator.log.read_text()
    assert "holding back" not in operator.log.read_text()


@pytest.mark.parametrize("kind", [data_asset, source])
def test_a_former_self_that_goes_during_a_reconcile_is_no_conflict(kind, namespace, catalog):
    namespace.create(workspace(), kind("new"))
    reasons = at_every_read(reasons_of_reconciles, namespace, catalog, [kind("old")])
    assert set().union(*reasons) == {"Synced"}


def test_former_selves_that_go_during_a_sweep_are_no_mass_deletion(namespace, catalog):
    def links(prefix):
        return [lineage_link("x:0", f"y:{number}", f"{prefix}{number}") for number in range(25)]

    namespace.create(workspace(), *links("new"))
    gone = [data_asset(f"gone{number}", f"z:{number}") for number in range(2)]
    holds = at_every_read(holds_of_a_sweep, namespace, catalog, [*links("old"), *gone])
    assert set(map(len, holds)) == {0}


def test_a_source_moves_to_another_namespace_with_all_under_it(namespace, new_namespace, catalog, new_operator):
    new_home = new_namespace()
    operator = new_operator(f"--namespace={new_home.name}")
    tables = [data_asset(f"t{number}", f"postgres://db/shop.public.t{number}") for number in range(25)]
    operator.start()
    namespace.create(workspace(), source())
    namespace.wait_for_all()
    namespace.create(*tables)
    namespace.wait_for_all()
    operator.stop()
    namespace.empty()
    new_home.create(workspace(), source(), *tables)

    operator.start()
    new_home.wait_for_all()
    wait_for("the sweep", lambda: not catalog.declarers(namespace=namespace.name))
    assert retracted_subjects(catalog) == [f"{namespace.name}/shop"]
    assert "Conflict" not in operator.log.read_text()


def test_a_rival_gains_nothing_from_a_hold_and_a_late_move_ends_it(namespace, new_namespace, catalog, new_operator):
    rival = new_namespace()
    operator = new_operator(f"--namespace={rival.name}")
    operator.start()
    namespace.create(workspace(), *(data_asset(f"a{number}", f"x:{number}") for number in range(21)))
    namespace.wait_for_all()
    rival.create(workspace(), data_asset("mine", "x:0"))
    rival.wait("hwda/mine", "Conflict")
    operator.stop()
    namespace.empty("hwda")
    rival.empty("hwda")
    rival.create(data_asset("mine", "x:0"))
    catalog.describe(declarer("newest", rival.name), "x:gone")  # Its statement's id will be used again.

    operator.start()
    wait_for("the hold", lambda: len(held_objects(catalog)) == 21)
    rival.wait("hwda/mine", "Conflict")
    wait_for("the sweep after the other deletion", lambda: "21 of 24" in operator.log.read_text())
    namespace.create(*(data_asset(f"b{number}", f"x:{number}") for number in range(1, 21)))
    namespace.wait_for_all()
    wait_for("the rest of the hold", lambda: held_objects(catalog) == [f"{namespace.name}/a0"])
    assert (catalog.show("x:0").workspace, retracted_subjects(catalog)) == (f"{namespace.name}/shop", ["x:gone"])


def test_a_moved_proxys_tables_stay_until_its_successor_has_run(namespace, catalog, new_operator):
    def stored(name):
        return proxy(name, namespace.name).model_copy(update={"workspace": f"{namespace.name}/shop"})

    catalog.describe(stored("old"))
    catalog.describe(stored("unrelated"), "postgres://db:5432/other.public.t")
    namespace.apply(workspace(), config_map({"1.sql": ""}), database_proxy("new"))
    new_operator("--job-image=headwater", "--result-url=http://127.0.0.1:1").start()  # No node runs its pod.

    namespace.wait("hwdb/new", "Running")
    wait_for("the sweep", lambda: catalog.uris() == [ORDERS])
    catalog.describe(stored("new"))  # As its Job would.
    wait_for("the move", lambda: [found.name for found in catalog.declarers(kind="DatabaseProxy")] == ["new"])
    assert ORDERS not in retracted_subjects(catalog)


def of_every_kind(name, place, **spec):
    return [
        data_asset(name, f"x:{place}.{name}", **spec),
        source(name, f"postgres://{place}/{name}", **spec),
        lineage_link("y:job", f"y:{place}.{name}", name, **spec),
        database_proxy(name, f"postgres://{place}/{name}", **spec),
    ]


def unwritable(place):
    """Objects of every kind, by each reason for which their spec is not written."""
    reserved = {"name": "database", "image": "tool"}
    invalid = [
        data_asset("invalid", f"x:{place}.invalid", **INVALID),
        source("invalid", f"postgres://{place}/invalid", aliases=["kafka://elsewhere"]),
        database_proxy("invalid", f"postgres://{place}/invalid", migrations={"containers": [reserved]}),
    ]
    # Only its ends can make a link invalid, so an invalid one never names the same edge.
    same_link = [lineage_link("y:job", "y:old.invalid", "invalid")] if place == "old" else []
    invalid += [] if same_link else [lineage_link("y:job", "postgres:no-host", "invalid")]
    return {
        "Suspended": of_every_kind("suspended", place, suspend=True),
        "WorkspaceNotFound": of_every_kind("lost", place, workspace="nowhere"),
        "InvalidSpec": invalid,
        "Synced": same_link,
    }


def test_an_object_that_is_made_again_keeps_only_what_it_names(namespace, catalog, operator):
    names = ("suspended", "lost", "invalid")
    namespace.create(workspace(), *(made for name in names for made in of_every_kind(name, "old")))
    for name in names:
        for kind in ("hwda", "hwsrc", "hwll"):
            namespace.wait(f"{kind}/{name}")
        namespace.wait(f"hwdb/{name}", "JobsNotConfigured")
    operator.stop()
    for name in names:  # As the Jobs of its proxy and its Source would.
        for kind, origin in (("DatabaseProxy", "derived"), ("Scan", "observed")):
            who = declarer(name, namespace.name, kind=kind, origin=origin)
            catalog.describe(who, f"postgres://old:5432/{name}.public.{origin}")
    before = catalog.uris()

    def make_again(place):
        namespace.empty("hwda", "hwll", "hwsrc", "hwdb")
        by_reason = unwritable(place)
        namespace.create(*(made for objects in by_reason.values() for made in objects))
        operator.start()
        for reason, objects in by_reason.items():
            for made in objects:
                namespace.wait(f"{PLURALS[made['kind']]}/{made['metadata']['name']}", reason)
        operator.stop()

    make_again("old")
    assert (catalog.uris(), retracted_subjects(catalog)) == (before, [])
    assert condition(namespace.get("hwda/suspended")["status"])["status"] == "True"
    make_again("new")
    assert (catalog.uris(), [found.kind for found in catalog.declarers()]) == ([], ["Workspace"])


def test_a_running_operator_tells_an_object_from_the_one_before_it(namespace, catalog, operator):
    namespace.create(workspace(), *(data_asset(name, f"x:{name}") for name in ("deleted", "orphaned", "edited")))
    namespace.create(database_proxy())
    namespace.wait("hwda/edited")
    namespace.wait("hwdb/db", "JobsNotConfigured")
    uid = namespace.get("hwdb/db")["metadata"]["uid"]
    catalog.describe(proxy("db", namespace.name, uid=uid))  # As its Job would.

    operator.send(signal.SIGSTOP)  # So that all the events arrive at once.
    namespace.apply(data_asset("orphaned", "x:orphaned", deletionPolicy="Orphan"))
    namespace.apply(data_asset("edited", "x:other", suspend=True))
    namespace.kubectl("delete", "hwda/deleted", "hwda/orphaned", "hwdb/db")
    namespace.create(*(data_asset(name, "x:other", suspend=True) for name in ("deleted", "orphaned")))
    namespace.create(database_proxy(uri="postgres://db/other"))
    operator.send(signal.SIGCONT)
    for name in ("deleted", "orphaned", "edited"):
        namespace.wait(f"hwda/{name}", "Suspended")
    namespace.wait("hwdb/db", "JobsNotConfigured")
    assert catalog.uris() == ["x:edited", "x:orphaned"]

    namespace.empty("hwda")  # The second object of its name never adopted the orphan.
    wait_for("the retraction", lambda: "x:edited" not in catalog.uris())
    operator.stop()
    assert catalog.show("x:orphaned").declarers[0].standing == "orphaned"

from dev.shell import wait_for
from tests.support.manifests import data_asset, with_metadata, workspace


def test_each_shard_keeps_its_own_objects_and_never_sweeps_the_others(namespace, catalog, new_operator):
    shards = {
        name: new_operator(f"--selector=shard={name}", "--lease-namespace=default", "--resync=0.5") for name in "ab"
    }
    for operator in shards.values():
        operator.start()
    objects = [(workspace(), "a"), (data_asset("one", "x:one"), "a"), (data_asset("two", "x:two"), "b")]
    namespace.apply(*(with_metadata(manifest, labels={"shard": shard}) for manifest, shard in objects))
    namespace.wait_for_all()
    assert "/two " not in shards["a"].log.read_text()
    assert [row.epoch for row in catalog.rows()["epochs"]] == [1, 1]

    # To its watch, an object that leaves a shard looks deleted.
    namespace.kubectl("label", "hwda/two", "shard=nobody", "--overwrite")
    namespace.kubectl("delete", "hwda/one")
    wait_for("the deletion", lambda: "x:one" not in catalog.uris())
    rounds = shards["a"].log.read_text().count("/shop Reconciled")
    wait_for("some resyncs", lambda: shards["a"].log.read_text().count("/shop Reconciled") > rounds + 4)
    assert catalog.uris() == ["x:two"]

from tests.support.catalog import declarer
from tests.support.catalog_state import record_sweep, report_not_ready


def test_a_cluster_whose_operators_have_all_stopped_needs_attention_until_it_is_retracted(catalog):
    for cluster in ("prod", "old"):
        catalog.describe(declarer("orders", cluster=cluster))
    for scope, minutes_left in (("prod.a", -5), ("prod.b", 5), ("old", -5), ("empty", -5)):
        record_sweep(catalog, scope, minutes_left=minutes_left)
    (listed,) = catalog.not_ready()
    assert (listed.kind, listed.name, listed.reason) == ("Cluster", "old", "NotWatched")

    catalog.retract(declarer("orders", cluster="old"))
    assert catalog.not_ready() == []


def test_what_a_stopped_shard_reported_is_forgotten(catalog):
    record_sweep(catalog, "prod", minutes_left=5)
    reported = report_not_ready(catalog)
    record_sweep(catalog, "prod.b", minutes_left=5)
    assert catalog.not_ready() == [reported]

    record_sweep(catalog, "prod", minutes_left=-5)
    record_sweep(catalog, "prod.b", minutes_left=5)
    assert catalog.not_ready() == []

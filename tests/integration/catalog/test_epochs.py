from tests.support.catalog_state import Leader


def test_a_former_leader_is_refused_even_if_it_believes_in_its_lease(catalog):
    old, other_shard = Leader(catalog, "old"), Leader(catalog, "other", "prod.b")
    for leader in (old, other_shard, Leader(catalog, "new"), other_shard):
        leader.write()
    assert "epoch 1 was refused: new leads in epoch 2" in old.refusal()


def test_a_leader_that_froze_before_its_first_write_cannot_raise_the_epoch(catalog):
    Leader(catalog, "new").write()
    assert "Lease has run out" in Leader(catalog, "frozen", holds_lease=lambda: False).refusal()


def test_after_a_restore_only_the_holder_of_the_lease_puts_its_epoch_back(catalog):
    holder = ["old"]
    old, new = (Leader(catalog, name, holds_lease=lambda name=name: holder == [name]) for name in ("old", "new"))
    old.write()
    holder[:] = ["new"]
    new.write()
    catalog.execute("DELETE FROM epochs")

    assert "Lease has run out" in old.refusal()
    new.write()
    assert [(row.epoch, row.holder) for row in catalog.rows()["epochs"]] == [(2, "new")]

import pytest

from headwater.catalog.state.operator import Fence
from headwater.model.errors import LeadershipLostError


def leader(name, scope="prod", holds_lease=lambda: True):
    return Fence(scope, name, holds_lease)


def write(catalog, fence):
    with catalog.database.writing() as connection:
        fence.check(connection)


def test_a_former_leader_is_refused_even_if_it_believes_in_its_lease(catalog):
    old, other_shard = leader("old"), leader("other", "prod.b")
    for fence in (old, other_shard, leader("new"), other_shard):
        write(catalog, fence)
    with pytest.raises(LeadershipLostError, match="epoch 1 was refused: new leads in epoch 2"):
        write(catalog, old)


def test_a_leader_that_froze_before_its_first_write_cannot_raise_the_epoch(catalog):
    write(catalog, leader("new"))
    with pytest.raises(LeadershipLostError, match="Lease has run out"):
        write(catalog, leader("frozen", holds_lease=lambda: False))


def test_after_a_restore_only_the_holder_of_the_lease_puts_its_epoch_back(catalog):
    holder = ["old"]
    old, new = (leader(name, holds_lease=lambda name=name: holder == [name]) for name in ("old", "new"))
    write(catalog, old)
    holder[:] = ["new"]
    write(catalog, new)
    catalog.execute("DELETE FROM epochs")

    with pytest.raises(LeadershipLostError):
        write(catalog, old)
    write(catalog, new)
    assert [(row.epoch, row.holder) for row in catalog.rows()["epochs"]] == [(2, "new")]

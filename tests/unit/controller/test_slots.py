from headwater.controller.jobs.slots import Slots
from headwater.controller.runtime.cache import Key


def key(name):
    return Key("DatabaseProxy", name[0], name)


def test_a_namespace_with_many_does_not_starve_one_with_few():
    woken = []
    slots = Slots(2, wake=woken.append)
    names = ["a1", "a2", "a3", "a4", "a5", "b1", "b2", "c1"]
    started = [name for name in names if slots.try_acquire(key(name), name)]
    assert started == ["a1", "a2"]
    for ending in range(len(names) - 2):
        slots.release((started[ending][0], started[ending]))
        assert slots.try_acquire(woken[-1], woken[-1].name)
        started.append(woken[-1].name)
        assert len(slots.jobs) == 2
    assert started == ["a1", "a2", "b1", "c1", "a3", "b2", "a4", "a5"]


def test_a_stuck_job_counts_only_against_its_own_namespace():
    woken = []
    slots = Slots(1, wake=woken.append)
    assert [slots.try_acquire(key(name), name) for name in ("a1", "a2", "b1")] == [True, False, False]
    slots.set_stuck(("a", "a1"), stuck=True)
    assert woken == [key("b1")]
    assert not slots.try_acquire(key("a2"), "a2")
    assert slots.try_acquire(key("b1"), "b1")


def test_one_that_no_longer_waits_passes_its_turn_on():
    woken = []
    slots = Slots(1, wake=woken.append)
    for name in ("a1", "b1", "c1"):
        slots.try_acquire(key(name), name)
    slots.release(("a", "a1"))
    slots.stop_waiting(key("b1"))
    assert woken == [key("b1"), key("c1")]

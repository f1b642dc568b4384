import asyncio

from headwater.controller.runtime.cache import Key, Lane
from headwater.controller.runtime.workqueue import WorkQueue, backoff


def key(namespace, name):
    return Key("DataAsset", namespace, name)


def test_keys_are_held_once_and_namespaces_take_turns():
    async def scenario():
        queue = WorkQueue()
        for namespace, name in [("busy", "1"), ("busy", "2"), ("busy", "1"), ("busy", "3"), ("quiet", "q")]:
            queue.add(key(namespace, name))
        return [(await queue.get()).name for _ in range(len(queue))]

    assert asyncio.run(scenario()) == ["1", "q", "2", "3"]


def test_a_key_added_while_it_is_processed_comes_again_afterwards():
    async def scenario():
        queue = WorkQueue()
        queue.add(key("a", "1"))
        processing = await queue.get()
        queue.add(processing)
        queue.add(key("a", "2"))
        assert await queue.get() == key("a", "2")
        queue.done(processing)
        assert await queue.get() == processing

    asyncio.run(scenario())


def test_backoff_doubles_up_to_a_limit():
    assert [backoff(failures, first=1) for failures in (0, 1, 2, 5000)] == [1, 2, 4, 300]


def test_add_and_wait_waits_for_a_reconcile_that_began_afterwards():
    async def scenario():
        queue = WorkQueue()
        queue.add(key("a", "1"))
        processing = await queue.get()
        waiting = asyncio.create_task(queue.add_and_wait([processing]))
        await asyncio.sleep(0)
        queue.done(processing)
        await queue.get()
        await asyncio.sleep(0)
        assert not waiting.done()
        queue.retry(processing)
        await asyncio.sleep(0)
        assert waiting.done()

    asyncio.run(scenario())


def test_large_objects_wait_only_for_each_other_even_if_they_grew_in_the_queue():
    async def scenario():
        lanes = {"large": Lane.LARGE}
        queue = WorkQueue(lambda queued: lanes.get(queued.name, Lane.SMALL))
        for name in ("large", "grown", "small"):
            queue.add(key("a", name))
        lanes["grown"] = Lane.LARGE
        return [(await queue.get(lane)).name for lane in (Lane.SMALL, Lane.LARGE, Lane.LARGE)]

    assert asyncio.run(scenario()) == ["small", "large", "grown"]


def test_workers_start_on_a_backlog_together(monkeypatch):
    monkeypatch.setattr("headwater.controller.runtime.workqueue._MAX_GATHER_SECONDS", 3600)

    async def scenario():
        queue, workers = WorkQueue(), []
        for number in range(1000):
            queue.add(key("a", str(number)))
        while len(queue) == 1000:
            workers.append(asyncio.create_task(queue.get()))
            await asyncio.sleep(0)
        return len(await asyncio.gather(*workers))

    assert asyncio.run(scenario()) == Lane.SMALL.workers // 3
